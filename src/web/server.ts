// The dashboard's server. It only reads, and a request names an id from the collection, never a file.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { z } from "zod";
import { range } from "../base/arrays.js";
import { codeOf, InputError, messageOf, parseInput } from "../base/errors.js";
import { isLoopbackHostHeader } from "../base/loopback.js";
import type { Collection } from "./collection.js";
import { lintAnswer, lintGroups } from "./findings.js";
import { pageHtml } from "./html.js";
import type { Catalog } from "./protocol.js";
import { compareAnswers, findGroups, findProblems } from "./search.js";

export const defaultPort = 7587;
const address = "127.0.0.1";

const count = z.int().nonnegative();
const textQuery = { text: z.string().optional(), within: z.literal("completions").optional() };
const groupQuery = z.object({
  step: count.optional(),
  row: count.optional(),
  verdict: z.enum(["right", "wrong", "truncated", "unjudged", "mixed", "no-signal"]).optional(),
  ...textQuery,
  from: z.object({ step: count, group: count }).optional(),
});
const problemQuery = z.object({
  set: z.string(),
  before: count,
  after: count,
  change: z.enum(["gained", "lost", "wrong", "right", "unjudged"]).optional(),
  ...textQuery,
  offset: count,
});

const rivalQuery = z.object({ set: z.string(), step: count, other: z.string(), otherStep: count });

function queryOf<Schema extends z.ZodType>({ req }: Context, schema: Schema): z.output<Schema> {
  let query: unknown;
  try {
    query = JSON.parse(req.query("query") ?? "{}");
  } catch {
    throw new InputError("query: not JSON");
  }
  return parseInput(schema, query, "query");
}

function routes(collection: Collection): Hono {
  const html = pageHtml();
  const idOf = ({ req }: Context): string => req.query("id") ?? "";
  return new Hono()
    .use(secureHeaders({ xFrameOptions: "DENY", strictTransportSecurity: false }))
    .use(async (context, next) => {
      context.header("Cache-Control", "no-store");
      if (isLoopbackHostHeader(context.req.header("host"))) return next();
      return context.text(
        "This dashboard answers only at localhost. From elsewhere, use an SSH tunnel.",
        403,
      );
    })
    .get("/", (context) => context.html(html))
    .get("/api/catalog", (context) => context.json({ entries: collection.entries() } satisfies Catalog))
    .get("/api/item", (context) => context.json(collection.view(idOf(context))))
    .get("/api/groups", (context) => {
      const run = collection.run(idOf(context));
      const steps = range(run.lastStep()).map((index) => index + 1);
      const page = findGroups(steps, (step) => run.groups(step), queryOf(context, groupQuery));
      return context.json({ ...page, groups: lintGroups(page.groups, run.linter()) });
    })
    .get("/api/problems", (context) => {
      const item = collection.item(idOf(context));
      const query = queryOf(context, problemQuery);
      const page = findProblems((step) => item.answers?.(step, query.set) ?? [], query);
      const linter = item.linter?.();
      const problems = page.problems.map(({ before, after, ...problem }) => {
        return { ...problem, before: lintAnswer(before, linter), after: lintAnswer(after, linter) };
      });
      return context.json({ ...page, problems });
    })
    .get("/api/rival", (context) => {
      const { set, step, other, otherStep } = queryOf(context, rivalQuery);
      const own = collection.run(idOf(context)).answers(step, set);
      return context.json(compareAnswers(own, collection.run(other).answers(otherStep, set)));
    })
    .onError((error, context) => context.text(messageOf(error), error instanceof InputError ? 400 : 500));
}

export interface Dashboard {
  url: string;
  close(): Promise<void>;
}

/** Without a port it takes the default one, or any other if that is busy. */
export async function startServer(collection: Collection, port: number | undefined): Promise<Dashboard> {
  // The caller's own fetch keeps the Request and Response that it had.
  const server = createServer(getRequestListener(routes(collection).fetch, { overrideGlobalObjects: false }));
  const listen = (wanted: number): Promise<void> =>
    new Promise((resolve, reject) => server.once("error", reject).listen(wanted, address, resolve));
  await listen(port ?? defaultPort).catch((error: unknown) => {
    if (port === undefined) return listen(0);
    const fault = codeOf(error) === "EADDRINUSE" ? "is in use" : `can't be used (${codeOf(error)})`;
    throw new InputError(`port: ${port} ${fault}. Choose another, or leave it out.`);
  });
  return {
    url: `http://${address}:${(server.address() as AddressInfo).port}/`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
