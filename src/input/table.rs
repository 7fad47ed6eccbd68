//! CSV as people save it: any usual separator, a title above the header, loose column names, empty rows, totals.

use std::cell::OnceCell;
use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};

/// A column's name, then other names that mean the same.
pub type ColumnNames = &'static [&'static str];

/// How far down the header may stand.
const HEADER_SEARCH: usize = 20;

/// What a formula or a comment begins with, and the mark that keeps it text.
const GUARDED: [char; 6] = ['=', '+', '-', '@', '#', '\''];

/// What spreadsheets call a row that sums up others.
const TOTALS: [&str; 15] = [
    "total",
    "totals",
    "subtotal",
    "sum",
    "average",
    "summe",
    "gesamt",
    "gesamtergebnis",
    "ergebnis",
    "somme",
    "totale",
    "totaal",
    "итого",
    "合計",
    "合计",
];

/// A name as a cell that no spreadsheet computes. `Line::name` reads it back.
pub fn as_text(name: &str) -> String {
    format!("{}{name}", if name.trim_start().starts_with(GUARDED) { "'" } else { "" })
}

pub struct CsvTable<'a> {
    /// From the header on.
    text: &'a str,
    lines_above: u64,
    separator: u8,
    header: Vec<String>,
    decimal_mark: OnceCell<Option<char>>,
}

pub struct CsvRow<'a> {
    table: &'a CsvTable<'a>,
    record: &'a StringRecord,
    pub number: u64,
}

/// A column that a table may or may not have.
#[derive(Clone, Copy)]
pub struct CsvColumn {
    name: &'static str,
    index: Option<usize>,
}

fn letters(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes())
}

impl<'a> CsvTable<'a> {
    /// The table whose header has all the columns of one of `forms`, and which form that is.
    pub fn find(text: &'a str, forms: &[&[ColumnNames]]) -> Result<(Self, usize)> {
        let (mut offset, mut lines_above, mut nearest) = (0, 0, (0, String::new()));
        for line in text.split_inclusive(['\n', '\r']).take(2 * HEADER_SEARCH) {
            for separator in *b",;\t|" {
                let cells = reader(line, separator).records().next().and_then(Result::ok).unwrap_or_default();
                let table = Self {
                    text: &text[offset..],
                    lines_above,
                    separator,
                    header: cells.iter().map(letters).collect(),
                    decimal_mark: OnceCell::new(),
                };
                for (index, form) in forms.iter().enumerate() {
                    let missing: Vec<_> =
                        form.iter().filter(|column| !table.field(column).exists()).map(|column| column[0]).collect();
                    if missing.is_empty() {
                        return Ok((table, index));
                    }
                    if form.len() - missing.len() > nearest.0 {
                        nearest = (
                            form.len() - missing.len(),
                            format!("line {}: the header lacks {}; ", lines_above + 1, missing.join(" and ")),
                        );
                    }
                }
            }
            (offset, lines_above) = (offset + line.len(), lines_above + u64::from(line.ends_with('\n')));
        }
        let forms: Vec<_> =
            forms.iter().map(|form| form.iter().map(|column| column[0]).collect::<Vec<_>>().join(",")).collect();
        bail!("{}expected a header with the columns {}", nearest.1, forms.join(" or "))
    }

    pub fn field(&self, column: ColumnNames) -> CsvColumn {
        let index = column.iter().find_map(|name| self.header.iter().position(|own| *own == letters(name)));
        CsvColumn { name: column[0], index }
    }

    /// The names in the header that are none of `known`.
    pub fn other_columns(&self, known: &[ColumnNames]) -> Vec<String> {
        let is_known = |index| known.iter().any(|column| self.field(column).index == Some(index));
        self.header
            .iter()
            .enumerate()
            .filter(|&(index, name)| !name.is_empty() && !is_known(index))
            .map(|it| it.1.clone())
            .collect()
    }

    /// The one that the table's plain numbers agree on.
    fn decimal_mark(&self) -> Option<char> {
        *self.decimal_mark.get_or_init(|| {
            let mut marks = reader(self.text, self.separator).into_records().flatten().flat_map(|record| {
                let numbers = record.iter().map(without_currency).map(split_number).filter(|(_, unit)| unit.is_empty());
                let single = numbers.filter(|(number, _)| number.matches([',', '.']).count() == 1);
                single.filter_map(|(number, _)| decimal_mark(number)).collect::<Vec<_>>()
            });
            let first = marks.next()?;
            marks.all(|mark| mark == first).then_some(first)
        })
    }

    pub fn for_each(&self, mut take: impl FnMut(&CsvRow) -> Result<()>) -> Result<()> {
        let (mut reader, mut record, mut rows) = (reader(self.text, self.separator), StringRecord::new(), 0);
        let mut above = StringRecord::new();
        reader.read_record(&mut record)?;
        while reader.read_record(&mut record)? {
            let start = record.position().map_or(0, |position| position.byte()) as usize;
            let blank_lines = self.text[start..]
                .bytes()
                .take_while(|byte| b"\r\n".contains(byte))
                .filter(|&byte| byte == b'\n')
                .count();
            let number =
                self.lines_above + record.position().map_or(0, |position| position.line()) + blank_lines as u64;
            if record.iter().all(str::is_empty) || is_comment(&record) {
                continue;
            }
            let is_last = self.text[reader.position().byte() as usize..].trim_start().is_empty();
            if rows > 0 && is_total(&record, is_last.then_some(&above)) {
                continue;
            }
            let written = &self.text[start..reader.position().byte() as usize];
            let is_unclosed = start + written.len() == self.text.len()
                && written.trim().contains('\n')
                && written.matches('"').count() % 2 == 1;
            ensure!(!is_unclosed, "line {number}: a quote opens here and is never closed");
            let is_cut_off = record.len() < self.header.len()
                && reader.position().byte() as usize == self.text.len()
                && !self.text.ends_with(['\n', '\r']);
            ensure!(
                !is_cut_off,
                "line {number}: the file is cut off: the last row has {} of {} cells",
                record.len(),
                self.header.len()
            );
            let is_too_long = record.iter().skip(self.header.len()).any(|cell| !cell.is_empty());
            ensure!(
                !is_too_long,
                "line {number}: the row has {} cells and the header {}; is a decimal comma unquoted?",
                record.len(),
                self.header.len()
            );
            take(&CsvRow { table: self, record: &record, number })
                .map_err(|cause| anyhow!("line {number}: {cause:#}"))?;
            std::mem::swap(&mut above, &mut record);
            rows += 1;
        }
        ensure!(rows > 0, "there is no row below the header");
        Ok(())
    }
}

impl CsvColumn {
    pub fn exists(self) -> bool {
        self.index.is_some()
    }
}

impl CsvRow<'_> {
    pub fn text(&self, field: CsvColumn) -> Option<&str> {
        self.record.get(field.index?).filter(|cell| !cell.is_empty())
    }

    pub fn name(&self, field: CsvColumn) -> Option<&str> {
        let cell = self.text(field)?;
        Some(cell.strip_prefix('\'').filter(|name| name.trim_start().starts_with(GUARDED)).unwrap_or(cell))
    }

    pub fn required<T>(&self, field: CsvColumn, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| anyhow!("{} is empty", field.name))
    }

    pub fn parse_with<T>(&self, field: CsvColumn, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>> {
        self.text(field).map(parse).transpose().map_err(|cause| anyhow!("{}: {cause}", field.name))
    }

    /// A number or a quantity, with either decimal mark.
    pub fn amount<T: FromStr<Err = String>>(&self, field: CsvColumn) -> Result<Option<T>> {
        self.parse_with(field, |text| self.with_decimal_point(text)?.parse())
    }

    pub fn number(&self, field: CsvColumn) -> Result<Option<f64>> {
        self.parse_with(field, |text| self.number_in(text))
    }

    pub fn number_in(&self, text: &str) -> Result<f64, String> {
        let number = self.with_decimal_point(without_currency(text))?.parse().ok();
        number.filter(|number: &f64| number.is_finite()).ok_or(format!("{text:?} is not a number"))
    }

    pub fn count(&self, field: CsvColumn) -> Result<Option<u32>> {
        let whole = |number: f64| {
            (number.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(&number)).then_some(number as u32)
        };
        self.number(field)?
            .map(|number| whole(number).ok_or_else(|| anyhow!("{}: {number} is not a count", field.name)))
            .transpose()
    }

    /// Without marks between thousands. Where `1,200` or `1.200` could be either, the table's other numbers decide.
    pub fn with_decimal_point(&self, text: &str) -> Result<String, String> {
        let (number, unit) = split_number(text);
        let mark = match (decimal_mark(number), self.table.separator) {
            (Some(mark), _) => mark,
            (None, b',') if !number.contains(',') => '.',
            (None, _) if !number.contains([',', '.']) => '.',
            (None, separator) => match (self.table.decimal_mark(), separator) {
                (Some(mark), _) => mark,
                (None, b';') if number.contains(',') => ',',
                (None, b'\t' | b'|') if number.contains('.') => '.',
                _ => return Err(format!("{text:?} is ambiguous: its mark may be for thousands or for decimals")),
            },
        };
        let (whole, fraction) = number.split_once(mark).unwrap_or((number, ""));
        if whole.split(|c: char| !c.is_ascii_digit()).skip(1).any(|group| group.len() != 3) {
            return Ok(text.into());
        }
        let digits = whole.chars().filter(char::is_ascii_digit);
        Ok(digits.chain((!fraction.is_empty()).then_some('.')).chain(fraction.chars()).chain(unit.chars()).collect())
    }
}

fn without_currency(text: &str) -> &str {
    let bare = text.trim_matches(|c: char| "$€£¥".contains(c) || c.is_whitespace());
    bare.trim_start_matches("USD").trim_end_matches("USD").trim()
}

/// The digits and marks that a cell begins with, and the rest.
fn split_number(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_digit() && !c.is_whitespace() && !",.'’".contains(c));
    let (number, unit) = text.split_at(end.unwrap_or(text.len()));
    (number.trim_end(), unit)
}

/// The decimal mark that a number shows it was written with.
fn decimal_mark(number: &str) -> Option<char> {
    let at = number.rfind([',', '.'])?;
    let (whole, fraction) = (&number[..at], &number[at + 1..]);
    let (last, other) = if number[at..].starts_with(',') { (',', '.') } else { ('.', ',') };
    let may_be_thousands = fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    if whole.contains(last) { Some(other) } else { (!may_be_thousands).then_some(last) }
}

/// A pod may be called `total`, but not `Total`. The last row is also told by the gaps that the row `above` it lacks.
fn is_total(record: &StringRecord, above: Option<&StringRecord>) -> bool {
    let label = record.iter().find(|cell| !cell.is_empty()).unwrap_or_default();
    let could_be_name = label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.' | b'/'));
    let has_gaps =
        |above: &StringRecord| record.iter().zip(above).any(|(own, over)| own.is_empty() && !over.is_empty());
    (!could_be_name || above.is_some_and(has_gaps))
        && label.split([' ', ':']).any(|word| TOTALS.contains(&word.to_lowercase().as_str()))
}

/// A spreadsheet's `#N/A`, `#REF!` or `####` is a lost value, and no comment.
fn is_comment(record: &StringRecord) -> bool {
    let Some(rest) = record[0].strip_prefix('#') else { return false };
    let is_error = rest == "N/A" || (rest.ends_with(['!', '?', '#']) && !rest.contains(' '));
    !is_error || record.len() == 1
}
