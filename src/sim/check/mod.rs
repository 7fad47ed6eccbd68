#[derive(Debug)]
pub struct Breach;
impl std::fmt::Display for Breach {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Ok(())
    }
}
#[derive(Default)]
pub struct Checker;
impl super::replay::Observer for Checker {}
