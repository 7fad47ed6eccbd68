//! Plain text: paragraphs, lists, tables and amounts.

use std::borrow::Cow;
use std::fmt::Display;

use comfy_table::{CellAlignment, Table, presets};

use super::prose::{Mention, Prose};
use crate::cluster::Resources;
use crate::objects::{Sym, keys};

/// A table shows this many rows; `--json` has all.
const MOST_ROWS: usize = 40;

/// Names come from users' files, and must not steer the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    if text.contains(char::is_control) { text.chars().map(escape).collect::<String>().into() } else { text.into() }
}

/// `1.5` CPUs, `512Mi`, `15.2Gi`.
pub fn amount(resource: Sym, amount: i64) -> String {
    let is_bytes =
        resource == *keys::MEMORY || resource == *keys::EPHEMERAL_STORAGE || resource.starts_with("hugepages");
    match amount.max(0) {
        milli if resource == *keys::CPU => Resources::quantity_of(resource, milli).to_string(),
        bytes if is_bytes && bytes >= 1 << 30 => {
            format!("{}Gi", (bytes as f64 / f64::from(1 << 30) * 10.0).round() / 10.0)
        }
        bytes if is_bytes && bytes >= 1 << 20 => format!("{}Mi", bytes >> 20),
        count => count.to_string(),
    }
}

pub fn percent(part: i64, whole: i64) -> String {
    if whole > 0 { format!("{:.0}%", 100.0 * part as f64 / whole as f64) } else { "-".into() }
}

pub fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map(|first| format!("{}{}.", first.to_uppercase(), letters.as_str())).unwrap_or_default()
}

#[derive(Default)]
pub struct Page {
    blocks: Vec<String>,
    mentions: Vec<Mention>,
    /// The terminal UI has no `--json` to point to.
    is_on_screen: bool,
}

impl Page {
    pub fn on_screen() -> Self {
        Self { is_on_screen: true, ..Self::default() }
    }

    /// The objects that the page names so far, in its order. Some come more than once.
    pub fn mentions(&self) -> &[Mention] {
        &self.mentions
    }

    pub fn say_prose(&mut self, paragraph: &Prose) {
        let text = paragraph.lend(&mut self.mentions);
        self.say(text);
    }

    pub fn list_prose<'a>(&mut self, title: &str, items: impl IntoIterator<Item = &'a Prose>) {
        let items: Vec<_> = items.into_iter().map(|item| item.lend(&mut self.mentions)).collect();
        self.list(title, items);
    }

    pub fn table_prose<const N: usize>(&mut self, headings: [&str; N], rows: impl IntoIterator<Item = [Prose; N]>) {
        let rows = Vec::from_iter(rows);
        self.mentions.extend(rows.iter().take(MOST_ROWS).flatten().flat_map(|cell| cell.mentions.clone()));
        self.table(headings, rows.into_iter().map(|row| row.map(|cell| cell.text)));
    }

    pub fn say(&mut self, paragraph: impl Display) {
        self.blocks.push(printable(&paragraph.to_string()).into_owned());
    }

    /// Lines to copy into a shell.
    pub fn command(&mut self, title: &str, command: &str) {
        self.lines(title, command.lines());
    }

    pub fn lines(&mut self, title: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) {
        let lines = lines.into_iter().map(|line| format!("\n  {}", printable(line.as_ref())));
        self.blocks.push(format!("{}:{}", printable(title), String::from_iter(lines)));
    }

    pub fn list(&mut self, title: &str, items: impl IntoIterator<Item = impl Display>) {
        let lines: Vec<_> = items.into_iter().map(|item| format!("  - {}", printable(&item.to_string()))).collect();
        if !lines.is_empty() {
            self.blocks.push(format!("{}:\n{}", printable(title), lines.join("\n")));
        }
    }

    /// A heading that begins with `>` is that of a column of figures.
    pub fn table<const N: usize>(&mut self, headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        self.rows(&headings, rows);
    }

    /// A table whose columns depend on the answer.
    pub fn rows(&mut self, headings: &[&str], rows: impl IntoIterator<Item = impl AsRef<[String]>>) {
        let (mut table, mut rows) = (Table::new(), rows.into_iter());
        table.load_style(presets::NOTHING).set_header(
            headings.iter().map(|heading| printable(&heading.trim_start_matches('>').to_uppercase()).into_owned()),
        );
        table.add_rows(
            rows.by_ref()
                .take(MOST_ROWS)
                .map(|row| Vec::from_iter(row.as_ref().iter().map(|cell| printable(cell).into_owned()))),
        );
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((2, 0));
            column.set_cell_alignment(if heading.starts_with('>') {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        match rows.count() {
            _ if table.is_empty() => {}
            0 => self.blocks.push(table.trim_fmt()),
            more if self.is_on_screen => self.blocks.push(format!("{}\n  ... and {more} more", table.trim_fmt())),
            more => self.blocks.push(format!("{}\n  ... and {more} more; --json lists all", table.trim_fmt())),
        }
    }

    pub fn finish(self) -> String {
        self.blocks.join("\n\n") + "\n"
    }
}
