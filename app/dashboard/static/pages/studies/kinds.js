// What differs between the kinds of study. Each module has:
//   question                what it answers
//   form(schemas, request)  for jobs/job-form.js: {out?, own, read(), inWords(dryRun)}
//   keyFigures(study)       pairs for the top of its page
//   view(current)           {element, show()}, which draws the study that `current()` gives
//   jobTitle(job)           the name of one of its jobs
import * as crossValidation from "./cross-validation.js";
import * as featureEvaluation from "./feature-evaluation.js";
import * as tuning from "./tuning.js";

export const KINDS = { cross_validation: crossValidation, tuning, feature_evaluation: featureEvaluation };
