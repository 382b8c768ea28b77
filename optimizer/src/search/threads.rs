use super::{Outcome, Position, Search};
impl<'a> Search<'a> {
    pub(super) fn add_threads(
        &self,
        outcome: Outcome,
        _original: &std::rc::Rc<lory_scop::plan::Tree>,
        _top: &Position<'a>,
    ) -> Outcome {
        outcome
    }
}
