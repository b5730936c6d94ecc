// A job and its metrics by iteration, kept up to date by asking only for the rows not yet seen.
import { get, path } from "../../lib/api.js";

const PAGE_SIZE = 10000;

export class Run {
  rows = [];
  behind = false; // whether the service has more rows already

  constructor(job) {
    this.job = job;
  }

  static async of(id) {
    return new Run(await get(path`/v1/jobs/${id}`));
  }

  /** Catch up with the service, calling `onStep` after each page of rows. */
  async update(onStep) {
    const job = await get(path`/v1/jobs/${this.job.id}`);
    // An interrupted job goes back to its last snapshot.
    if (job.attempt !== this.job.attempt || job.progress.iteration < this.job.progress.iteration) this.rows = [];
    this.job = job;
    do {
      const page = await get(path`/v1/jobs/${job.id}/metrics`, { after: this.rows.at(-1)?.iteration, limit: PAGE_SIZE });
      this.rows.push(...page.items);
      this.behind = page.next != null;
      await onStep();
    } while (this.behind);
  }

  /** The names of its metrics, with the one that chooses the best iteration first. */
  get metrics() {
    const names = [this.rows[0], this.#firstJudged].flatMap((row) => Object.keys({ ...row?.learn, ...row?.eval }));
    return [...new Set([this.job.resolved_params.eval_metric, ...names])];
  }

  get hasEval() {
    return this.#firstJudged !== undefined;
  }

  /** A preset's first member is not judged on the eval rows. */
  get #firstJudged() {
    return this.rows.find((row) => Object.keys(row.eval).length > 0);
  }

  /** The eval metric at the best iteration, else its latest value. With no eval rows, that of the learn rows. */
  score(metric) {
    if (this.behind) return null;
    const row = this.rows.find(({ iteration }) => iteration === this.job.best_iteration) ?? this.rows.at(-1);
    return row?.[this.hasEval ? "eval" : "learn"][metric];
  }
}
