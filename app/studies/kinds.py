from app.studies import cross_validation, feature_evaluation, tuning
from app.studies.frame import StudyKind
from app.studies.schemas import Kind

KINDS: dict[Kind, StudyKind] = {
    "cross_validation": cross_validation,
    "tuning": tuning,
    "feature_evaluation": feature_evaluation,
}
