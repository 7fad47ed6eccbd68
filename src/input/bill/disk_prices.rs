//! The built-in prices of disks, in US dollars. `assets/README.md` has their sources.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::cloud::Cloud;
use crate::cloud::billing::Disk;
use crate::objects::Sym;

const BY_SIZE: &str = include_str!("../../../assets/disks.csv");
const BY_TIER: &str = include_str!("../../../assets/disk-tiers.csv");

/// A kind that a region's list may lack, the kind that it is derived from, and the ratio of their prices.
const KIN: [(&str, &str, f64); 4] = [
    ("io2", "io1", 1.0),
    ("hyperdisk-balanced", "pd-balanced", 0.8),
    ("premium_zrs", "premium_lrs", 1.5),
    ("standardssd_zrs", "standardssd_lrs", 1.5),
];

/// For a month.
#[derive(Default)]
struct Listed {
    per_gib: Option<f64>,
    /// A disk costs as much as the smallest that holds it.
    tiers: BTreeMap<i64, f64>,
}

/// By cloud and kind, and then by region.
type Lists = BTreeMap<(&'static str, &'static str), BTreeMap<&'static str, Listed>>;

static LISTS: LazyLock<Lists> = LazyLock::new(|| {
    let mut lists = Lists::new();
    let number = |text: &str| text.parse::<f64>().expect("the built-in lists of disks hold numbers");
    for line in BY_SIZE.lines().skip(1).chain(BY_TIER.lines().skip(1)) {
        let cells = Vec::from_iter(line.split(','));
        let listed = lists.entry((cells[0], cells[2])).or_default().entry(cells[1]).or_default();
        match cells[3..] {
            [gib, price] => drop(listed.tiers.insert(number(gib) as i64, number(price))),
            _ => listed.per_gib = Some(number(cells[3])),
        }
    }
    lists
});

pub struct MonthlyPrice {
    pub amount: f64,
    /// It is that of another region, kind or size.
    pub is_derived: bool,
}

/// Of one replica. `None` for a kind that no list has.
pub fn monthly(disk: Disk, region: Option<Sym>) -> Option<MonthlyPrice> {
    let (cloud, usual_region) = match disk.cloud {
        Cloud::Aws => ("aws", "us-east-1"),
        Cloud::Gcp => ("gcp", "us-central1"),
        Cloud::Azure => ("azure", "eastus"),
        Cloud::Kwok | Cloud::Generic => return None,
    };
    let (own_kind, region) = (disk.kind.as_str(), region.unwrap_or_default().as_str());
    let is_listed = LISTS.get(&(cloud, own_kind)).is_some_and(|regions| regions.contains_key(region));
    let kin = KIN.iter().find(|(kind, ..)| !is_listed && *kind == own_kind);
    let (kind, ratio) = kin.map_or((own_kind, 1.0), |&(_, kind, ratio)| (kind, ratio));
    let regions = LISTS.get(&(cloud, kind))?;
    let listed = regions.get(region).or_else(|| neighbour(regions, region)).or(regions.get(usual_region))?;
    let (amount, is_beyond) = match (listed.per_gib, listed.tiers.range(disk.gib..).next()) {
        (Some(price), _) => (price * disk.gib as f64, false),
        (None, Some((_, &price))) => (price, false),
        (None, None) => {
            listed.tiers.last_key_value().map(|(&gib, price)| (price * disk.gib as f64 / gib as f64, true))?
        }
    };
    Some(MonthlyPrice { amount: amount * ratio, is_derived: !is_listed || is_beyond })
}

/// The first region whose name differs only in its number.
fn neighbour<'a>(regions: &'a BTreeMap<&'static str, Listed>, region: &str) -> Option<&'a Listed> {
    let area = |name: &str| name.trim_end_matches(|letter: char| letter.is_ascii_digit()).to_owned();
    regions.iter().find(|(name, _)| area(name) == area(region)).map(|(_, listed)| listed)
}
