//! The terminal UI.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};

use crate::input::Loaded;

pub fn ensure_terminal() -> Result<()> {
    ensure!(
        io::stdout().is_terminal(),
        "the terminal UI needs a terminal; `sandtable run` prints the same replay as text, JSON or CSV"
    );
    Ok(())
}

pub fn run(_: Loaded) -> Result<()> {
    bail!("the terminal UI is not built yet")
}
