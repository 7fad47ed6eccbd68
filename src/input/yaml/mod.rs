//! Small YAML files and values on the command line: parsed once into a tree, from which types are then read.

mod parse;
mod reading;
#[cfg(test)]
mod tests;
mod tree;

pub use parse::{OverLimit, documents, over_limit, parse, parse_flag, stream_options};
pub use tree::Yaml;
