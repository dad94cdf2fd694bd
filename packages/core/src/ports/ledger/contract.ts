/** The settings that say when a handler's messages may be acknowledged. JSON, with no function in it. */
export type Contract = Readonly<Record<string, unknown>>;
