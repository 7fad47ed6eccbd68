//! A price list in CSV. A column of types and one of prices is enough.

use anyhow::{Context, Result, bail, ensure};

use super::sheet::{Listed, PriceFile, Specification, price_of};
use crate::cluster::{CapacityType, NodeMatch, NodeRates, Price, PriceBasis, Rates};
use crate::input::limits;
use crate::input::table::{ColumnNames, CsvColumn, CsvRow, CsvTable};
use crate::objects::{Quantity, Sym};

const TYPE: ColumnNames = &[
    "instance_type",
    "type",
    "api_name",
    "name",
    "instance",
    "machine_type",
    "vm_size",
    "sku",
    "node_type",
    "machine",
    "size",
    "flavor",
    "shape",
    "arm_sku_name",
];
const PRICE: ColumnNames = &[
    "price",
    "on_demand_price",
    "on_demand",
    "price_per_hour",
    "hourly_price",
    "hourly",
    "cost_per_hour",
    "cost",
    "price_usd",
    "usd_per_hour",
    "price_per_hour_usd",
    "price_hour",
    "hourly_cost",
    "hourly_rate",
    "retail_price",
    "usd",
    "linux_on_demand_cost",
];
const SPOT_PRICE: ColumnNames = &["spot_price", "spot", "linux_spot_average_cost", "linux_spot_minimum_cost"];
const WINDOWS_PRICE: ColumnNames = &["windows_price", "windows_on_demand_cost"];
const BASIS: ColumnNames = &["price_basis"];
const SPOT_BASIS: ColumnNames = &["spot_basis"];
const REGION: ColumnNames = &["region", "region_code"];
const CURRENCY: ColumnNames = &["currency", "currency_code"];
const ZONE: ColumnNames = &["zone", "availability_zone"];
const CAPACITY_TYPE: ColumnNames = &["capacity_type"];
const VCPU: ColumnNames = &["vcpu", "vcpus", "cpu", "cpus"];
const MEMORY: ColumnNames = &["memory", "instance_memory"];
const MEMORY_MIB: ColumnNames = &["memory_mib"];
const MEMORY_GIB: ColumnNames = &["memory_gib", "memory_gb"];
const ARCH: ColumnNames = &["arch", "architecture"];
const GPUS: ColumnNames = &["gpus", "gpu"];
const MAX_PODS: ColumnNames = &["max_pods", "pods"];
const POOL: ColumnNames = &["pool", "node_pool", "node_group", "group"];
const LABEL: ColumnNames = &["label"];
const NODE: ColumnNames = &["node", "node_name"];
const RATES: [ColumnNames; 3] = [&["price_per_cpu"], &["price_per_gib"], &["price_per_gpu"]];

/// The words that ec2instances.info puts after a price, and their hours.
const PERIODS: [(&str, f64); 7] = [
    ("secondly", 1.0 / 3600.0),
    ("minutely", 1.0 / 60.0),
    ("hourly", 1.0),
    ("daily", 24.0),
    ("weekly", 168.0),
    ("monthly", 730.0),
    ("annually", 8760.0),
];
const SIGNS: [(char, &str); 2] = [('€', "EUR"), ('£', "GBP")];

pub fn parse(text: &str) -> Result<PriceFile> {
    let forms: &[&[ColumnNames]] = &[&[TYPE, PRICE], &[TYPE, SPOT_PRICE]];
    let of_nodes: &[&[ColumnNames]] = &[&[POOL, PRICE], &[LABEL, PRICE], &[NODE, PRICE], &[RATES[0]]];
    let found = CsvTable::find(text, forms).or_else(|error| CsvTable::find(text, of_nodes).map_err(|_| error));
    let headed = found.is_err().then(|| with_header(text)).flatten();
    let (table, _) = headed.as_deref().map_or(found, |headed| CsvTable::find(headed, forms))?;
    let [kind, price, spot_price, windows_price, basis, spot_basis] =
        [TYPE, PRICE, SPOT_PRICE, WINDOWS_PRICE, BASIS, SPOT_BASIS].map(|column| table.field(column));
    let [region, zone, capacity_type, currency] =
        [REGION, ZONE, CAPACITY_TYPE, CURRENCY].map(|column| table.field(column));
    let sizes = [VCPU, MEMORY, MEMORY_MIB, MEMORY_GIB, ARCH, GPUS, MAX_PODS].map(|column| table.field(column));
    let (choices, rates) =
        ([POOL, LABEL, NODE].map(|column| table.field(column)), RATES.map(|column| table.field(column)));
    let mut file = PriceFile::default();
    table.for_each(|line| {
        let is_code = |text: &&str| text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_alphabetic());
        let signed = [price, spot_price, currency].into_iter().filter_map(|column| line.text(column));
        let by_sign =
            signed.flat_map(|cell| SIGNS.iter().filter(|(sign, _)| cell.contains(*sign))).map(|&(_, code)| code).next();
        line.text(currency).filter(is_code).or(by_sign).map_or(Ok(()), |code| file.note_currency(code))?;
        let (own, spot) = (hourly(line, price)?, hourly(line, spot_price)?);
        let is_of_nodes = choices.iter().chain(&rates).any(|&column| line.text(column).is_some());
        if line.text(kind).is_none() && is_of_nodes {
            return add_nodes(&mut file, line, own, spot, choices, rates);
        }

        let name = type_name(line.required(kind, line.text(kind))?);
        if own.or(spot).is_none() {
            ensure!(line.text(price).or(line.text(spot_price)).is_some(), "{name} has no price");
            return Ok(());
        }
        let (sheet, zone) =
            (file.sheet(line.text(region), name), line.text(zone).map(|zone| Sym::new(&zone.to_lowercase())));
        let stated = line.parse_with(capacity_type, |text| {
            CapacityType::named(text).ok_or(format!("{text:?} is not spot, on-demand or reserved"))
        })?;
        for (capacity_type, price, basis) in
            [(stated.unwrap_or_default(), own, basis), (CapacityType::Spot, spot, spot_basis)]
        {
            let Some(price) = price else { continue };
            let basis = line.parse_with(basis, |text| {
                let named = PriceBasis::ALL.into_iter().find(|basis| basis.name().eq_ignore_ascii_case(text));
                named.ok_or(format!("{text:?} is not listed, derived, guessed or unsold"))
            })?;
            let earlier = sheet.prices.insert((capacity_type, zone), (price, basis.unwrap_or_default()));
            if let Some((earlier, _)) = earlier.filter(|&(earlier, _)| earlier != price) {
                bail!("{name} costs {price} here and {earlier} in an earlier row");
            }
        }
        sheet.windows_price = hourly(line, windows_price)?.or(sheet.windows_price);
        let listed = Listed::read(line, sizes).with_context(|| name)?;
        if listed != Listed::default() {
            sheet.specification = Some(Specification::Listed(listed));
        }
        Ok(())
    })?;
    Ok(file)
}

/// `0.11`, `$0.1100 hourly` or `$80.30 monthly`. `None` also for what is `unavailable`.
fn hourly(line: &CsvRow, column: CsvColumn) -> Result<Option<Price>> {
    let amount = line.parse_with(column, |text| {
        let period = PERIODS.iter().find_map(|&(word, hours)| Some((text.strip_suffix(word)?, hours)));
        let (number, hours) = period.unwrap_or((text, 1.0));
        if text.eq_ignore_ascii_case("unavailable") { Ok(None) } else { Ok(Some(line.number_in(number)? / hours)) }
    })?;
    amount.flatten().map(price_of).transpose()
}

/// A row without a type prices the nodes of a pool, those with a label, one node, or else all that have no other price.
fn add_nodes(
    file: &mut PriceFile,
    line: &CsvRow,
    price: Option<Price>,
    spot_price: Option<Price>,
    choices: [CsvColumn; 3],
    [cpu, gib, gpu]: [CsvColumn; 3],
) -> Result<()> {
    let [cpu, gib, gpu] = [hourly(line, cpu)?, hourly(line, gib)?, hourly(line, gpu)?];
    ensure!(price.or(spot_price).or(cpu).or(gib).or(gpu).is_some(), "the row has no price");
    let [node, cpu, gib, gpu] = [price.or(spot_price), cpu, gib, gpu].map(Option::unwrap_or_default);
    let on_demand = Rates { node, cpu, gib, gpu };
    let rates = NodeRates { on_demand, spot: spot_price.map(|node| Rates { node, ..on_demand }) };
    let choice = match choices.map(|column| line.name(column)) {
        [None, None, None] => NodeMatch::Unpriced,
        [Some(pool), None, None] => NodeMatch::Pool(pool.into()),
        [None, Some(label), None] => match label.split_once(['=', ':']) {
            Some((key, value)) => NodeMatch::Label(key.trim().into(), Some(value.trim().into())),
            None => NodeMatch::Label(label.into(), None),
        },
        [None, None, Some(name)] => {
            file.of_named_nodes.insert(Sym::new(&name.to_lowercase()), rates);
            return Ok(());
        }
        _ => bail!("give only one of pool, label and node"),
    };
    ensure!(
        file.of_chosen_nodes.len() < limits::TYPES,
        "over {} pools and labels have a price, which is the limit",
        limits::TYPES
    );
    file.of_chosen_nodes.push((choice, rates));
    Ok(())
}

/// For a list whose first row, below any title, is a type and a price.
fn with_header(text: &str) -> Option<String> {
    const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
    let cut = text.find(SEPARATORS)?;
    let (title, rows) = text.split_at(text[..cut].rfind(['\n', '\r']).map_or(0, |end| end + 1));
    let (name, separator) = (&text[title.len()..cut], &text[cut..=cut]);
    let rest = text[cut + 1..].split(['\n', '\r']).next()?.trim_end_matches(separator);
    let price = rest.trim_matches(|c: char| c.is_whitespace() || "\"$€£".contains(c));
    let is_price = price.replace(',', ".").parse::<f64>().is_ok_and(f64::is_finite);
    // A carriage return ends the header and leaves the numbers of the lines as they are.
    (is_price && !name.trim().contains(' ')).then(|| format!("{title}type{separator}price\r{rows}"))
}

/// AWS's names are lower case, whatever a spreadsheet made of them; Azure's are not.
fn type_name(text: &str) -> Sym {
    if text.contains('.') { Sym::new(&text.to_lowercase()) } else { Sym::new(text) }
}

impl Listed {
    fn read(line: &CsvRow, [vcpu, memory, mib, gib, arch, gpus, max_pods]: [CsvColumn; 7]) -> Result<Self> {
        let with_unit = line.parse_with(memory, |text| {
            // Price lists write GB and mean GiB.
            let text = &text.replace("GB", "Gi").replace("MB", "Mi").replace("TB", "Ti");
            let quantity: Quantity = line.with_decimal_point(text)?.trim_end_matches('B').parse()?;
            Some(quantity.units() >> 20).filter(|&mib| mib > 0).ok_or(format!("{text:?} needs a unit, as in 16Gi"))
        })?;
        let arch = line.text(arch).map(Self::arch_named);
        // ec2instances.info writes "2 vCPUs for a 4h 48m burst".
        let worded = line.text(vcpu).and_then(|text| text.split_once(" vCPU")?.0.parse().ok());
        let vcpu = if worded.is_some() { worded } else { line.count(vcpu)? };
        let memory_mib = with_unit.or(line.count(mib)?.map(i64::from)).or(line.number(gib)?.map(Self::mib_of));
        Ok(Self { vcpu, memory_mib, arch, gpus: line.count(gpus)?, max_pods: line.count(max_pods)? })
    }
}
