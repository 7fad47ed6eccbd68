//! Turns priced types into instance types, sized and labelled by their cloud's rules.

use super::built_in;
use super::filling::Reference;
use super::kin;
use super::sheet::{PriceSheets, Specification};
use super::site::Site;
use crate::cloud::{Cloud, Hardware};
use crate::cluster::InstanceType;
use crate::diagnostics::{Code, Warning, counted, some_of};
use crate::objects::Sym;

/// With the cloud of the whole catalog.
pub fn instance_types(
    sheets: PriceSheets,
    site: &Site,
    reference: Option<&Reference>,
    warnings: &mut Vec<Warning>,
) -> (Cloud, Vec<InstanceType>) {
    let (zones, is_all_kwok) = (site.zones(), !sheets.is_empty() && sheets.values().all(|sheet| sheet.is_kwok()));
    let (mut types, mut clouds) = (Vec::new(), Vec::new());
    let (mut priceless, mut sizeless, mut sized_plainly) = (Vec::new(), Vec::new(), Vec::new());
    for (name, sheet) in sheets {
        priceless.extend((sheet.prices.is_empty() && !sheet.is_kwok()).then_some(name));
        let offerings = sheet.offerings(&zones);
        let Some((cloud, instance_type)) = describe(name, sheet.specification, site, reference) else {
            sizeless.push(name);
            continue;
        };
        sized_plainly.extend((cloud == Cloud::Generic && !site.types_in_use.contains(&name)).then_some(name));
        clouds.push(cloud);
        let asked = &site.asked_for;
        let is_asked_for =
            !asked.is_empty() && (asked.contains(&name) || asked.contains(&Sym::new(&kin::family(&name))));
        types.push(InstanceType { offerings, terms: sheet.terms, is_asked_for, ..instance_type });
    }
    if !priceless.is_empty() {
        let (count, names) = (counted(priceless.len(), "type"), some_of(priceless));
        warnings.push(Warning::new(Code::TypeUnpriced, format!(
            "Described without a price, and so never launched ({count}): {names}. Add --prices builtin or a price list."
        )));
    }
    let what = "The size of these priced types is unknown, so they are never launched; add the columns vcpu and memory";
    warnings.extend(Warning::naming(Code::TypeSizeUnknown, what, sizeless));
    let what = "The cloud of these types is unknown, so their new nodes reserve nothing for the system and have no cloud's \
                labels; a node of the type in the snapshot would show its real size";
    warnings.extend(Warning::naming(Code::TypeCloudUnknown, what, sized_plainly));
    let of_types = clouds.into_iter().find(|cloud| !matches!(cloud, Cloud::Kwok | Cloud::Generic));
    (if is_all_kwok { Cloud::Kwok } else { site.cloud.or(of_types).unwrap_or_default() }, types)
}

/// By what the files, the built-in tables and the snapshot tell of it.
fn describe(
    name: Sym,
    own: Option<Specification>,
    site: &Site,
    reference: Option<&Reference>,
) -> Option<(Cloud, InstanceType)> {
    use Specification::{Described, Kwok, Listed};
    let cloud = if site.cloud == Some(Cloud::Generic) { Cloud::Generic } else { Cloud::of_type_name(name) };
    let known = || -> Option<Hardware> {
        let table = built_in::hardware(cloud);
        let in_any_case =
            || table.values().find(|known| cloud == Cloud::Azure && known.name.eq_ignore_ascii_case(&name));
        let known = table.get(&name).or_else(|| reference?.sizes.get(&name)).or_else(in_any_case)?;
        Some(Hardware { name, ..known.clone() })
    };
    let (cloud, hardware) = match own {
        Some(Kwok(instance_type)) => return Some((Cloud::Kwok, *instance_type)),
        Some(Described(cloud, own)) => (cloud, own.completed_by(known().unwrap_or_default())),
        own => match (own, known(), site.instance_type(name)) {
            (Some(Listed(listed)), Some(known), _) => (cloud, listed.correct(known)),
            (_, Some(known), _) => (cloud, known),
            (_, None, Some(like_node)) => return Some((cloud, like_node)),
            (Some(Listed(listed)), None, None) => (cloud, listed.alone(name, cloud)?),
            _ => return None,
        },
    };
    let advertised_memory_mib = Some(hardware.memory_mib);
    Some((cloud, InstanceType { advertised_memory_mib, ..cloud.rules().instance_type(hardware, site.memory_of(name)) }))
}
