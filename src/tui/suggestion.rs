//! A plan or a single change of `recommend`, as a finding that can be forked.

use super::words;
use crate::input::Variant;
use crate::study::recommend::{Advice, Plan, Trial};

pub struct Suggestion {
    pub title: String,
    pub text: String,
    pub variant: Variant,
}

fn only_if(condition: &Option<String>) -> String {
    condition.as_ref().map(|words| format!(" Only if {words}.")).unwrap_or_default()
}

impl Suggestion {
    /// The plans come first.
    pub fn all(advice: &Advice) -> Vec<Self> {
        let saves = |amount| format!("saves {} {} a month", words::whole(amount), advice.today.pricing.currency);
        let of_plan = |plan: &Plan| {
            let (name, saving) = (plan.name.name(), saves(plan.monthly_saving.mean));
            let noise = plan.monthly_saving.margin.map(|margin| format!(" (± {})", words::whole(margin)));
            let steps = (1..)
                .zip(&plan.steps)
                .map(|(at, step): (u32, _)| format!(" {at}. {}.{}", step.idea.title, only_if(&step.idea.condition)));
            let text = format!(
                "The {name} plan {saving}{}, with {:+.0} evictions.{}",
                noise.unwrap_or_default(),
                plan.more_evictions,
                String::from_iter(steps)
            );
            Self { title: format!("the {name} plan"), text, variant: plan.variant.clone() }
        };
        let of_trial = |Trial { idea, monthly_saving, more_evictions, warnings, .. }: &Trial| {
            let (saving, notes) =
                (saves(monthly_saving.as_f64()), String::from_iter(warnings.iter().map(|own| format!(" {own}"))));
            let text = format!(
                "{}. Alone it {saving}, with {more_evictions:+} evictions.{}{notes}",
                idea.title,
                only_if(&idea.condition)
            );
            Self { title: idea.title.clone(), text, variant: idea.variant.clone() }
        };
        advice.plans.iter().map(of_plan).chain(advice.recommended.iter().map(of_trial)).collect()
    }
}
