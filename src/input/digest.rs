//! A fingerprint of inputs, by which the results of one sweep are told from another's.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};

use anyhow::{Context, Result, ensure};

use super::request::Request;
use super::source::Source;
use crate::diagnostics::Unwatched;
use crate::objects::{fingerprint, stir};

/// Of the flags and of what the files hold, wherever they lie. Stored results carry it, so it must not change: a test
/// resumes a released file.
pub fn digest<'a>(request: &Request, files: impl Iterator<Item = &'a Source>) -> Result<String> {
    let Request { now, seed, duration, overrides, variant, .. } = request;
    let mut hash = fingerprint(&format!("{:?}", (env!("CARGO_PKG_VERSION"), now, seed, duration, overrides, variant)));
    let mut seen = BTreeSet::new();
    for source in files.filter(|source| seen.insert(source.to_string())) {
        for file in source.files()? {
            hash = stir(hash, of_file(&file).with_context(|| file.to_string())?);
        }
    }
    Ok(format!("{hash:016x}"))
}

fn of_file(file: &Source) -> Result<u64> {
    let lasts = file.path().map_or(!matches!(file, Source::Stdin), |path| path.is_file());
    ensure!(lasts, "results are kept only for inputs that are files, which can be recognised later");
    let (mut reader, mut hash) = (BufReader::new(file.open(&Unwatched)?), 0);
    while let bytes @ [_, ..] = reader.fill_buf()? {
        hash = bytes.iter().fold(hash, |hash, &byte| stir(hash, byte.into()));
        let length = bytes.len();
        reader.consume(length);
    }
    Ok(hash)
}
