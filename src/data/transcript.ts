// Conversations with tools, in the shape of OpenAI's chat API. A plain `Message` is one of these turns too.

export interface ToolCall {
  id: string;
  type: "function";
  function: {
    name: string;
    /** A JSON object, as text. */
    arguments: string;
  };
}

export interface ToolDefinition {
  type: "function";
  function: {
    name: string;
    description?: string;
    /** The arguments' JSON Schema. */
    parameters?: Record<string, unknown>;
  };
}

export interface TranscriptMessage {
  /** `system`, `user`, `assistant`, or `tool` for a call's result. */
  role: string;
  /** Empty for a reply that only calls tools. */
  content: string;
  /** What the assistant thought before it replied. */
  reasoning_content?: string;
  tool_calls?: ToolCall[];
  /** On a result: the call that it answers. */
  tool_call_id?: string;
  /** On a result: the tool's name. */
  name?: string;
  /** 0 makes an assistant's turn context only, so that it is not trained. */
  weight?: number;
}

/** A conversation, and the tools that the model may call in it. */
export interface Transcript {
  messages: readonly TranscriptMessage[];
  tools?: readonly ToolDefinition[];
}
