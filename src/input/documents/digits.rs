//! Keeps a hash such as `68e5976` as text. kubectl leaves it unquoted, since it is too large to be a number, and the
//! YAML parser would give infinity for it, without its spelling.

/// Tags such a value as text, if the line ends in one. Unlike quotes, a tag cannot break a string that it is within.
pub fn tag_as_text(line: &mut Vec<u8>) {
    let content = line.trim_ascii_end();
    let length = content.iter().rev().take_while(|byte| matches!(byte, b'0'..=b'9' | b'e' | b'E')).count();
    let (before, value) = content.split_at(content.len() - length);
    if length < "1e309".len() || !(before.ends_with(b": ") || before.trim_ascii_start() == b"- ") {
        return;
    }
    if str::from_utf8(value).is_ok_and(|value| value.parse().is_ok_and(f64::is_infinite)) {
        let at = before.len();
        line.splice(at..at, *b"!!str ");
    }
}
