import type { HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { z } from "zod";
import { at } from "../base/arrays.js";
import { isLoopback } from "../base/loopback.js";
import type { Policy } from "../rollout/local-model.js";
import { offeredTools } from "../text/openai-wire.js";
import { replyGrammar } from "../text/reply-grammar.js";
import type { Scorer } from "../verify/scorer.js";
import type { ServeSettings } from "./config.js";
import { ApiError, apiErrorOf } from "./errors.js";
import { Generator, type Order, stopsOf } from "./generator.js";
import { localOnly, readBody, requireKey } from "./guards.js";
import type { Models } from "./models.js";
import { chatPrompts, completionPrompts, promptsOf } from "./prompts.js";
import { chatDialect, completionDialect, type Dialect, reply } from "./replies.js";
import { chatRequest, completionRequest, parseBody, vllmKeys } from "./requests.js";

type Env = { Bindings: HttpBindings; Variables: { body: string } };

export interface Service {
  policy: Policy;
  models: Models;
  rewards: Scorer | undefined;
  settings: ServeSettings;
  onWarning?: (message: string) => void;
}

/** Aborts when the connection closes, which is how a dropped client frees its place. */
function whileConnected({ env: { outgoing } }: Context<Env>): AbortSignal {
  const controller = new AbortController();
  const abort = (): void => controller.abort(new ApiError(499, "the client closed the connection"));
  if (outgoing.destroyed) abort();
  outgoing.once("close", abort);
  return controller.signal;
}

function addCompletions(app: Hono<Env>, service: Service): void {
  const { policy, settings, onWarning } = service;
  const { tokenizer, prompter } = policy.textFormat;
  const generator = new Generator(service);
  const answer = (context: Context<Env>, order: Order, dialect: Dialect): Promise<Response> =>
    reply({
      signal: whileConnected(context),
      generation: generator.admit(order),
      dialect,
      request: order.request,
      explain: (error) => apiErrorOf(error, onWarning),
    });

  app.post("/v1/chat/completions", async (context) => {
    const body = parseBody(chatRequest, context.get("body"));
    if (body.top_logprobs && !body.logprobs)
      throw new ApiError(400, "top_logprobs needs logprobs: true", { param: "top_logprobs" });
    generator.checkRoom(body, 1);
    const request = { ...body, max_tokens: body.max_completion_tokens ?? body.max_tokens };
    const prompts = chatPrompts(policy, body);
    const prompt = at(prompts.prompts, 0);
    const grammar = await replyGrammar(policy.textFormat, body, prompt);
    const order = { ...prompts, request, grammar, alternatives: body.top_logprobs };
    const reading = {
      promptIds: prompt.ids,
      tools: offeredTools(body),
      stop: stopsOf(order),
      oneCall: !body.parallel_tool_calls,
      inlineReasoning: settings.inlineReasoning,
    };
    return answer(
      context,
      order,
      chatDialect(body, tokenizer, () => prompter.readReply(reading)),
    );
  });

  app.post("/v1/completions", (context) => {
    const request = parseBody(completionRequest, context.get("body"));
    const param = settings.vllm ? undefined : vllmKeys.find((key) => key in request);
    if (param) throw new ApiError(400, `${param} is vLLM's. Start the server with --vllm.`, { param });
    generator.checkRoom(request, promptsOf(request).length);
    const prompts = completionPrompts(policy, request, settings.vllm);
    const eosIds = [...(request.ignore_eos ? [] : tokenizer.eosIds), ...(request.stop_token_ids ?? [])];
    const order = { ...prompts, request, eosIds, alternatives: request.logprobs };
    return answer(context, order, completionDialect(request, tokenizer, prompts.prompts));
  });
}

function addModels(app: Hono<Env>, { models, policy }: Service): void {
  const created = Math.floor(Date.now() / 1000);
  const card = (id: string): object => ({
    id,
    object: "model",
    created,
    owned_by: "rlvr-ts",
    max_model_len: policy.textFormat.maxPositions,
  });
  app.get("/v1/models", (context) => context.json({ object: "list", data: models.names.map(card) }));
  app.get("/v1/models/:id{.+}", (context) => {
    models.find(context.req.param("id"));
    return context.json(card(context.req.param("id")));
  });
}

const unloadRequest = z.object({ lora_name: z.string().min(1).max(256), lora_int_id: z.int().optional() });
const loadRequest = z.object({
  lora_name: unloadRequest.shape.lora_name,
  lora_path: z.string().regex(/^[^\0]{1,4096}$/, "expected a folder"),
  load_inplace: z.boolean().default(false),
});

/** vLLM answers both in plain text. */
function addAdapters(app: Hono<Env>, { models }: Service): void {
  app.post("/v1/load_lora_adapter", async (context) => {
    const { lora_name, lora_path, load_inplace } = parseBody(loadRequest, context.get("body"));
    await models.load(lora_name, lora_path, load_inplace);
    return context.text(`Success: LoRA adapter '${lora_name}' added successfully.`);
  });
  app.post("/v1/unload_lora_adapter", async (context) => {
    const { lora_name } = parseBody(unloadRequest, context.get("body"));
    await models.unload(lora_name);
    return context.text(`Success: LoRA adapter '${lora_name}' removed successfully.`);
  });
}

export function createApp(service: Service): Hono<Env> {
  const { host, apiKey, maxBodyBytes, vllm } = service.settings;
  const app = new Hono<Env>();
  if (isLoopback(host)) app.use(localOnly);
  app.get("/health", (context) => context.body(null, 200));
  if (apiKey) app.use(requireKey(apiKey));
  app.post("*", async (context, next) => {
    context.set("body", await readBody(context.env.incoming, maxBodyBytes));
    await next();
  });
  addModels(app, service);
  addCompletions(app, service);
  if (vllm) addAdapters(app, service);
  app.notFound(({ req }) => {
    const hint = req.path.endsWith("_lora_adapter") && !vllm ? ". Start the server with --vllm." : "";
    return new ApiError(404, `this server has no ${req.method} ${req.path}${hint}`, {
      code: "unknown_url",
    }).response();
  });
  app.onError((error) => apiErrorOf(error, service.onWarning).response());
  return app;
}
