//! Kubernetes quantities, parsed to integers.

use std::fmt;
use std::str::FromStr;

use super::scalar_serde;

/// An amount in thousandths, rounded up as Kubernetes does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Quantity {
    whole: i64,
    thousandths: u16,
}

/// Larger amounts (file systems that claim `8Ei`) saturate here, so that sums stay in range.
const LARGEST: i64 = 1 << 53;

impl Quantity {
    pub fn from_milli(milli: i64) -> Self {
        Self::from_wide_milli(milli.into())
    }

    pub fn from_units(units: i64) -> Self {
        Self::from_wide_milli(i128::from(units) * 1000)
    }

    fn from_wide_milli(milli: i128) -> Self {
        let milli = milli.clamp(0, i128::from(LARGEST) * 1000);
        Self { whole: (milli / 1000) as i64, thousandths: (milli % 1000) as u16 }
    }

    pub fn milli(self) -> i64 {
        (self.whole * 1000 + i64::from(self.thousandths)).min(LARGEST)
    }

    /// In thousandths, however large.
    pub fn milli_f64(self) -> f64 {
        self.whole as f64 * 1000.0 + f64::from(self.thousandths)
    }

    pub fn units(self) -> i64 {
        self.whole + i64::from(self.thousandths > 0)
    }
}

/// The power of two and the power of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    Some(match suffix {
        "" => (0, 0),
        "n" => (0, -9),
        "u" => (0, -6),
        "m" => (0, -3),
        "k" => (0, 3),
        "M" => (0, 6),
        "G" => (0, 9),
        "T" => (0, 12),
        "P" => (0, 15),
        "E" => (0, 18),
        "Ki" => (10, 0),
        "Mi" => (20, 0),
        "Gi" => (30, 0),
        "Ti" => (40, 0),
        "Pi" => (50, 0),
        "Ei" => (60, 0),
        _ => (0, suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into()),
    })
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bad = || format!("{text:?} is not a quantity such as 2, 500m or 1.5Gi");
        let unsigned = text.trim().strip_prefix('+').unwrap_or(text.trim());
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let (twos, tens) = scale(suffix.trim_start()).ok_or_else(bad)?;
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return Err(bad());
        }
        let fraction = &fraction[..fraction.len().min(12)];
        let digits = whole.bytes().chain(fraction.bytes());
        let digits = digits.fold(0i128, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()));
        let amount = digits.saturating_mul(1 << twos);
        let tens = tens + 3 - fraction.len() as i32;
        let power = 10i128.saturating_pow(tens.unsigned_abs());
        let milli =
            if tens >= 0 { amount.saturating_mul(power) } else { (amount as u128).div_ceil(power as u128) as i128 };
        Ok(Self::from_wide_milli(milli))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.thousandths > 0 {
            return write!(f, "{}m", self.whole * 1000 + i64::from(self.thousandths));
        }
        let units = [(40, "Ti"), (30, "Gi"), (20, "Mi")];
        match units.into_iter().find(|&(bits, _)| self.whole > 0 && self.whole.trailing_zeros() >= bits) {
            Some((bits, unit)) => write!(f, "{}{unit}", self.whole >> bits),
            None => write!(f, "{}", self.whole),
        }
    }
}

scalar_serde!(Quantity, "a quantity such as 2, 500m or 1.5Gi");

/// A count, or a share of some total: `1`, `"25%"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Portion {
    Count(u32),
    Percent(u32),
}

impl Portion {
    pub fn rounded_up(self, total: u32) -> u32 {
        self.of(total, 99)
    }

    pub fn rounded_down(self, total: u32) -> u32 {
        self.of(total, 0)
    }

    fn of(self, total: u32, bias: u64) -> u32 {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => {
                ((u64::from(total) * u64::from(percent) + bias) / 100).try_into().unwrap_or(u32::MAX)
            }
        }
    }
}

impl FromStr for Portion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().strip_suffix('%') {
            Some(percent) => percent.trim().parse().map(Self::Percent),
            None => text.trim().parse().map(Self::Count),
        }
        .map_err(|_| format!("{text:?} is neither a count nor a percentage"))
    }
}

impl fmt::Display for Portion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

scalar_serde!(Portion, "a count or a percentage");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_notation() {
        for (text, milli) in [
            ("2", 2000),
            ("500m", 500),
            ("0.1", 100),
            (".5", 500),
            ("1k", 1_000_000),
            ("1e3", 1_000_000),
            ("12E-1", 1200),
            ("937.5Gi", 1_006_632_960_000_000),
            ("100u", 1),
            ("1 Ki", 1_024_000),
        ] {
            assert_eq!(text.parse::<Quantity>().unwrap().milli(), milli, "{text}");
        }
    }

    #[test]
    fn refuses_what_is_not_a_quantity() {
        for text in ["", "abc", "-1", "1.2.3", "5GB", "1e", "Gi", ".", "1e999"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    #[test]
    fn huge_amounts_saturate() {
        for text in ["8Ei", "99999999999999999999999999999999999999999999Ei", "1e127"] {
            assert_eq!(text.parse::<Quantity>().unwrap().units(), LARGEST);
        }
    }

    #[test]
    fn prints_what_it_reads() {
        for text in ["250m", "3", "6903Mi", "16Gi", "1000"] {
            assert_eq!(text.parse::<Quantity>().unwrap().to_string(), text);
        }
    }
}
