// Sets reinforcement learning up: the objective, the models that it needs, and what the run logs of each step.

import { parseInput } from "../base/errors.js";
import { downloadEvents } from "../base/progress.js";
import type { Settings } from "../config/train.js";
import { creditSchema } from "../objective/credit.js";
import { summariseDiagnostics } from "../objective/diagnostic-summary.js";
import { diagnose } from "../objective/diagnostics.js";
import { createOnlineObjective } from "../objective/online.js";
import type { OnlineSettings } from "../objective/presets.js";
import type { Metrics, Term } from "../objective/types.js";
import { findModel } from "../store/find-model.js";
import type { Scorer } from "../verify/scorer.js";
import type { OrderState } from "./curriculum.js";
import { promptOrder } from "./curriculum.js";
import { describeEpisodes, recordsOf } from "./episode.js";
import type { MethodSetUp } from "./method.js";
import type { LoggedGroups } from "./online.js";
import { reinforce } from "./online.js";
import { Rollouts } from "./rollouts.js";
import { SamplerServer } from "./sampler-server.js";
import { shareWithoutSignal, watchedMetrics } from "./warnings/metrics.js";

function describeStep(
  groups: LoggedGroups,
  terms: Term[],
  algorithm: OnlineSettings,
  key: { seed: number; step: number },
): Metrics {
  return {
    ...diagnose(groups, terms, algorithm, key),
    ...describeEpisodes(groups, terms),
    ...watchedMetrics(groups),
    frac_no_signal: shareWithoutSignal(groups, algorithm),
  };
}

/** Checks the algorithm against the rewards. The function that it returns opens the models. */
export async function planOnline(
  algorithm: OnlineSettings,
  settings: Settings,
  scorer: Scorer,
): Promise<MethodSetUp> {
  const terms = scorer.terms.map(({ credit, ...term }) => ({
    ...term,
    credit: parseInput(creditSchema.optional(), credit, `the credit of the reward ${term.name}`),
  }));
  const objective = await createOnlineObjective(algorithm, { ...settings, terms });

  return async (context) => {
    const { textFormat, open } = context;
    const orderAt = promptOrder(context);
    const from = algorithm.critic ? algorithm.critic.from : undefined;
    const files = from === undefined ? undefined : await findModel(from, downloadEvents(context.reporter));
    const policy = await open({ trained: true });
    const server =
      settings.samplerServer &&
      new SamplerServer(settings.samplerServer, policy, textFormat, settings.temperature);
    context.onClose(() => server?.close());
    const reference = objective.needs.reference ? await open({ trained: false }) : undefined;
    const critic = objective.needs.value ? await open({ trained: true, scalarHead: true, files }) : undefined;
    const rollouts = new Rollouts(context, { algorithm, objective, scorer, policy, server });
    const learner = { context, algorithm, objective, rollouts, policy, reference, critic };

    return {
      models: { policy, ...(critic && { critic }) },
      generates: true,
      async step(step, state) {
        const order = orderAt(step, state as OrderState | undefined);
        const { groups, metrics } = await reinforce(learner, step, order);
        return {
          metrics: { ...metrics, ...describeStep(groups, terms, algorithm, { seed: settings.seed, step }) },
          rollouts: recordsOf(groups.flat(), step, textFormat),
          state: order.after(groups),
        };
      },
      diagnose(history) {
        const { sentences, warnings } = summariseDiagnostics(history, terms, algorithm);
        return {
          sentences,
          warnings: warnings.map(({ kind, term, message }) => ({ kind: `${kind}:${term}`, message })),
        };
      },
    };
  };
}
