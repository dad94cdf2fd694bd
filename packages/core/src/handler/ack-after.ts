/** The option of every handler that can add to the outbox. */
export interface AckAfterOption {
  /** With `publication`, the ack also waits until a broker has confirmed each outbox entry. Default: `commit`. */
  readonly ackAfter?: 'commit' | 'publication' | undefined;
}
