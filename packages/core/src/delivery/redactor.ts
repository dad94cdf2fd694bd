import { type Content, isParsed, jsonOf } from '../decode/content.ts';
import type { Dialect } from '../decode/json/dialect.ts';
import { Refusal } from '../decode/refusal.ts';
import { decodeText } from '../decode/text.ts';
import type { Delivery, Header } from '../ports/broker/delivery.ts';
import type { DeliveryInfo } from '../ports/delivery-info.ts';
import { type Values, valuesOf } from '../privacy/message-values.ts';
import { type ReasonOrigin, safeReason } from '../privacy/reason.ts';

/** What a redactor reads of a message. */
interface Sent {
  readonly delivery: Delivery;
  readonly content: Content | Refusal;
  readonly info: DeliveryInfo;
}

/**
 * Makes text about a message fit for the evidence and the log, whoever wrote it. It reads the message afresh, since a
 * schema or a handler may have changed its own copy.
 */
export class Redactor {
  readonly #sent: Sent;
  readonly #dialect: Dialect;
  readonly #redact: (reason: string) => string;
  #values: Values[] | undefined;
  #fromCodec: Values[] = [];

  /** `redact` applies where a reason belongs to no one handler. */
  constructor(sent: Sent, dialect: Dialect, redact: (reason: string) => string) {
    this.#sent = sent;
    this.#dialect = dialect;
    this.#redact = redact;
  }

  /** Keeps the values that a user's codec has found, since it may not answer a second time. */
  remember(decoded: unknown): void {
    if (this.#fromCodec.length === 0) this.#fromCodec = [valuesOf(decoded)];
  }

  /** `others` are the redactors of the other messages that the text may be about. */
  reason(text: string, origin: ReasonOrigin = { redact: this.#redact }, others: readonly Redactor[] = []): string {
    const values = [...(origin.values ?? []), ...[this, ...others].flatMap((each) => each.#read())];
    return safeReason(text, { ...origin, values });
  }

  #read(): Values[] {
    this.#values ??= this.#layers().map((layer) => valuesOf(layer, this.#sent.info));
    return [...this.#values, ...this.#fromCodec];
  }

  /** Its payload, and its outermost envelope. */
  #layers(): unknown[] {
    const { delivery, content, info } = this.#sent;
    const { nonFinite, decimals } = this.#dialect;
    const layers = content instanceof Refusal ? [] : [plainOf(content, this.#dialect, info.rawHeaders)];
    if (content !== delivery.body) layers.push(plainOf(delivery.body, { nonFinite, decimals }, delivery.headers));
    return layers;
  }
}

/** The content as JSON, or else as text, or else as the bytes that it is. */
function plainOf(content: Content, dialect: Dialect, headers: readonly Header[]): unknown {
  const parsed = jsonOf(content, dialect, headers, false);
  if (!(parsed instanceof Refusal)) return parsed.value;
  if (isParsed(content)) return content.value;
  const text = decodeText(content, headers);
  return text instanceof Refusal ? content : text;
}
