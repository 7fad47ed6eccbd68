//! A price list in CSV. A column of types and one of prices is enough.

use anyhow::{Context, Result, anyhow, ensure};

use super::sheet::{Listed, PriceSheets, Specification};
use crate::cluster::{CapacityType, Price};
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
];
const SPOT_PRICE: ColumnNames = &["spot_price", "spot"];
const ZONE: ColumnNames = &["zone", "availability_zone"];
const CAPACITY_TYPE: ColumnNames = &["capacity_type"];
const VCPU: ColumnNames = &["vcpu", "vcpus", "cpu", "cpus"];
const MEMORY: ColumnNames = &["memory"];
const MEMORY_MIB: ColumnNames = &["memory_mib"];
const MEMORY_GIB: ColumnNames = &["memory_gib", "memory_gb"];
const ARCH: ColumnNames = &["arch", "architecture"];
const GPUS: ColumnNames = &["gpus", "gpu"];
const MAX_PODS: ColumnNames = &["max_pods", "pods"];

pub fn parse(text: &str) -> Result<PriceSheets> {
    let forms: &[&[ColumnNames]] = &[&[TYPE, PRICE], &[TYPE, SPOT_PRICE]];
    let headed = CsvTable::find(text, forms).err().and_then(|_| with_header(text));
    let (table, _) = CsvTable::find(headed.as_deref().unwrap_or(text), forms)?;
    let [kind, price, spot_price, zone, capacity_type] =
        [TYPE, PRICE, SPOT_PRICE, ZONE, CAPACITY_TYPE].map(|column| table.field(column));
    let sizes = [VCPU, MEMORY, MEMORY_MIB, MEMORY_GIB, ARCH, GPUS, MAX_PODS].map(|column| table.field(column));
    let mut sheets = PriceSheets::default();
    table.for_each(|line| {
        let name = type_name(line.required(kind, line.text(kind))?);
        let (sheet, zone) =
            (sheets.entry(name).or_default(), line.text(zone).map(|zone| Sym::new(&zone.to_lowercase())));
        let stated = line.parse_with(capacity_type, |text| {
            CapacityType::named(text).ok_or(format!("{text:?} is not spot, on-demand or reserved"))
        })?;
        let quotes = [
            (stated.unwrap_or(CapacityType::OnDemand), line.number(price)?),
            (CapacityType::Spot, line.number(spot_price)?),
        ];
        ensure!(quotes.iter().any(|quote| quote.1.is_some()), "{name} has no price");
        for (capacity_type, amount) in quotes.into_iter().filter_map(|quote| Some((quote.0, quote.1?))) {
            let price = Price::per_hour(amount).map_err(|cause| anyhow!(cause))?;
            let earlier = sheet.prices.insert((capacity_type, zone), price).filter(|&earlier| earlier != price);
            earlier
                .map_or(Ok(()), |earlier| Err(anyhow!("{name} costs {price} here and {earlier} in an earlier row")))?;
        }
        let listed = Listed::read(line, sizes).with_context(|| name)?;
        if listed != Listed::default() {
            sheet.specification = Some(Specification::Listed(listed));
        }
        Ok(())
    })?;
    Ok(sheets)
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
        let arch = line.text(arch).map(str::to_lowercase).map(|arch| match arch.as_str() {
            "x86_64" | "x86-64" | "x64" => "amd64".into(),
            "aarch64" => "arm64".into(),
            other => Sym::new(other),
        });
        let memory_mib = with_unit
            .or(line.count(mib)?.map(i64::from))
            .or(line.number(gib)?.map(|gib| (gib.clamp(0.0, 1e6) * 1024.0) as i64));
        Ok(Self { vcpu: line.count(vcpu)?, memory_mib, arch, gpus: line.count(gpus)?, max_pods: line.count(max_pods)? })
    }
}
