import type { Logger } from '../ports/logger.ts';
import type { InFlight } from './in-flight.ts';

/** Says that a consumer's numbers lose digits. Once, since a producer that sends one such number sends many. */
export class RoundingWarning {
  #log: Logger | undefined;

  constructor(log: Logger) {
    this.#log = log;
  }

  note({ arrival: { consumer, messageId } }: InFlight): void {
    this.#log?.warn(
      { consumer, messageId },
      "a number in a body has lost digits, so two amounts can pass for one; set the consumer's codec to jsonCodec({ decimals: 'exact' })",
    );
    this.#log = undefined;
  }
}
