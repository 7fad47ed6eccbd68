//! How every command begins and ends: it loads its inputs behind a progress bar, and prints its answer.

use std::io::{self, BufWriter, Write};

use anyhow::Result;

use super::progress::Bar;
use crate::diagnostics::Warning;
use crate::input::{self, Loaded, Request};
use crate::report::{Answer, WithWarnings};

pub fn load(request: Request) -> Result<Loaded> {
    input::load(&request, &Bar::default())
}

pub fn print(answer: impl Answer, warnings: &[Warning], json: bool) -> Result<()> {
    let (answer, mut out) = (WithWarnings { answer, warnings }, BufWriter::new(io::stdout().lock()));
    if json {
        serde_json::to_writer(&mut out, &answer).map_err(io::Error::from)?;
        writeln!(out)?;
    } else {
        out.write_all(answer.to_text().as_bytes())?;
    }
    Ok(out.flush()?)
}
