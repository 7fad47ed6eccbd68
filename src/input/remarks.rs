//! What kubectl and its like write to standard error, which `2>&1` and a terminal's copy put among their output.

use std::io::{self, BufRead, Read};

/// How much of a line tells whether it is a remark.
const TELLING_BYTES: u64 = 200;

/// Whether the line that begins so can be skipped. A failure cannot, as the output then lacks something.
pub fn is_remark(line: &[u8]) -> io::Result<bool> {
    match line {
        [b'I' | b'W' | b'E', b'0' | b'1', _, _, _, b' ', _, _, b':', _, _, b':', ..] => Ok(true),
        [b'W', ..] => Ok(line.starts_with(b"Warning: ") || line.starts_with(b"WARNING: ")),
        [b'E' | b'e', ..] if line.starts_with(b"Error from server") || line.starts_with(b"error: ") => {
            let message = line.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
            let message = String::from_utf8_lossy(message);
            Err(io::Error::other(format!("the command that wrote this file failed with {message:?}")))
        }
        _ => Ok(false),
    }
}

/// Empties the remarks with which a file begins. Their lines stay, so that the numbers of the others hold.
pub fn without_leading(mut bytes: impl BufRead) -> io::Result<impl Read> {
    let (mut line, mut remarks) = (Vec::new(), 0);
    loop {
        bytes.by_ref().take(TELLING_BYTES).read_until(b'\n', &mut line)?;
        if !is_remark(&line)? {
            return Ok(io::repeat(b'\n').take(remarks).chain(io::Cursor::new(line)).chain(bytes));
        }
        if !line.ends_with(b"\n") {
            bytes.skip_until(b'\n')?;
        }
        line.clear();
        remarks += 1;
    }
}
