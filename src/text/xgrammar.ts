// Loads XGrammar's WebAssembly build, which only a request with a grammar needs.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

/** An object in the module's own memory. */
export interface Handle {
  delete(): void;
  clone(): Handle;
}

/** The library's wrapper of a matcher is asynchronous, and a decode step is not, so we call what it wraps. */
export interface Matcher extends Handle {
  constructor: new (
    grammar: Handle,
    stopIds: undefined,
    endsWithoutStop: false,
    maxRollback: number,
  ) => Matcher;
  AcceptToken(id: number, verbose: false): boolean;
  GetNextTokenBitmask(vocabulary: number): Handle & { get(index: number): number };
}

interface Compiler {
  compileGrammar(ebnf: string): Promise<{ handle: Handle }>;
}

/** What is used of the library. */
export interface XGrammar {
  Grammar: {
    fromJSONSchema(
      schema: string,
      anyWhitespace: true,
      indent: -1,
    ): Promise<{ toString(): string; dispose(): void }>;
  };
  TokenizerInfo: {
    createTokenizerInfo(
      tokens: string[],
      kind: "byte_level",
      addsSpace: false,
      size: number,
      eosIds: number[],
    ): Promise<object>;
  };
  GrammarCompiler: { createGrammarCompiler(tokenizer: object, caches: false): Promise<Compiler> };
  GrammarMatcher: { createGrammarMatcher(grammar: { handle: Handle }): Promise<{ handle: Matcher }> };
}

/**
 * A new instance, with its own memory. It reports a fault by logging it and aborting, and must not be used again.
 * The package is CommonJS marked as an ES module, so neither `import` nor `require` can load it.
 */
export function loadXGrammar(log: (line: string) => void): XGrammar {
  const require = createRequire(import.meta.url);
  const filename = require.resolve("@mlc-ai/web-xgrammar");
  const scope = { exports: {}, module: {}, require, __filename: filename, console: { log, error: log } };
  const source = readFileSync(filename, "utf8").replace("await import('module')", "require('module')");
  new Function(...Object.keys(scope), source)(...Object.values(scope));
  return scope.exports as XGrammar;
}
