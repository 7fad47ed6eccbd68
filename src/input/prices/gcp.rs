//! The list of GCP's machine types by region that gcloud-compute.com makes from Google's billing catalog.

use anyhow::Result;

use super::sheet::{Listed, PriceFile, Specification, price_of};
use crate::cluster::CapacityType;
use crate::input::table::{ColumnNames, CsvTable};
use crate::objects::Sym;

const HOURS_A_MONTH: f64 = 730.0;

/// `None` for a table of another kind.
pub fn parse_csv(text: &str) -> Result<Option<PriceFile>> {
    const NEEDED: [ColumnNames; 3] = [&["name"], &["region"], &["hour"]];
    let Ok((table, _)) = CsvTable::find(text, &[&NEEDED]) else { return Ok(None) };
    let [name, region, hour] = NEEDED.map(|column| table.field(column));
    let others: [ColumnNames; 6] =
        [&["hourSpot"], &["month"], &["month1yCud"], &["month3yCud"], &["vCpus"], &["memoryGB"]];
    let [spot, sustained, one_year, three_years, vcpu, memory] = others.map(|column| table.field(column));
    let mut file = PriceFile::default();
    table.for_each(|line| {
        // What is not sold has a price of 0.
        let figure = |column| anyhow::Ok(line.number(column)?.filter(|&figure| figure != 0.0));
        let Some(on_demand) = figure(hour)? else { return Ok(()) };
        let sheet = file.sheet(line.text(region), Sym::new(line.required(name, line.text(name))?));
        sheet.list(CapacityType::OnDemand, price_of(on_demand)?);
        if let Some(amount) = figure(spot)? {
            sheet.list(CapacityType::Spot, price_of(amount)?);
        }
        let share =
            |column| anyhow::Ok(figure(column)?.map(|month| (month / HOURS_A_MONTH / on_demand).clamp(0.0, 1.0)));
        (sheet.terms.sustained, sheet.terms.commit_1y, sheet.terms.commit_3y) =
            (share(sustained)?, share(one_year)?, share(three_years)?);
        // A type with shared cores is listed by its share, and shows its pods whole ones.
        let vcpu = figure(vcpu)?.filter(|&count| count > 1.0).map(|count| count as u32);
        let memory_mib = figure(memory)?.map(Listed::mib_of);
        sheet.specification = Some(Specification::Listed(Listed { vcpu, memory_mib, ..Listed::default() }));
        Ok(())
    })?;
    Ok(Some(file))
}
