//! Tells the format of a history's file from its first bytes.

/// How much of a file is looked at to tell its format.
pub const HEAD_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Csv,
    Prometheus,
    SimKube,
    Dump,
}

impl Format {
    pub fn of(head: &[u8]) -> Self {
        let text = String::from_utf8_lossy(head);
        let mut marks = text.chars().filter(|c| !c.is_whitespace());
        let is_json = matches!((marks.next(), marks.next()), (Some('[' | '{'), Some('{' | '"' | '}' | ']') | None));
        let is_manifest = |line: &str| {
            let line = line.trim_start_matches(['-', ' ', '{']);
            ["apiVersion:", "kind:", "items:"].iter().any(|key| line.starts_with(key))
        };
        match head.first() {
            Some(0x80..=0x9f | 0xdc..=0xdf) => Self::SimKube,
            _ if is_json && text.contains("\"applied_objs\"") => Self::SimKube,
            _ if is_json && (text.contains("\"metadata\"") || text.contains("\"apiVersion\"")) => Self::Dump,
            _ if is_json => Self::Prometheus,
            _ if text.lines().any(is_manifest) => Self::Dump,
            _ => Self::Csv,
        }
    }
}

/// The line at which JSON begins, if only comments or Markdown fences come before it.
pub fn wrapped_json(bytes: &[u8]) -> Option<usize> {
    let is_wrapping =
        |line: &[u8]| line.is_empty() || ["#", "//", "```"].iter().any(|mark| line.starts_with(mark.as_bytes()));
    let lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let (line, number) = lines.zip(1..).find(|(line, _)| !is_wrapping(line))?;
    matches!(line, [b'{' | b'['] | [b'{' | b'[', b'{' | b'"', ..]).then_some(number)
}
