import { types } from 'node:util';
import { invalidOption, messageOf, QuittanceError } from '@quittance/core';
import { raceTimeout } from './deadline.ts';

/** Your own encryption of stored messages. `decrypt` must be able to read whatever `encrypt` has ever written. */
export interface Encryption {
  encrypt(plain: Uint8Array): Uint8Array | Promise<Uint8Array>;
  decrypt(stored: Uint8Array): Uint8Array | Promise<Uint8Array>;
}

/** Turns the bytes of bodies and headers into what is stored, and back. Each row says whether it is encrypted. */
export class Bodies {
  readonly #encryption: Encryption | undefined;

  constructor(encryption: Encryption | undefined) {
    if (
      encryption !== undefined &&
      (typeof encryption?.encrypt !== 'function' || typeof encryption.decrypt !== 'function')
    ) {
      throw invalidOption('encryption must have the functions encrypt and decrypt.');
    }
    this.#encryption = encryption;
  }

  get encrypted(): boolean {
    return this.#encryption !== undefined;
  }

  async toStored(plain: Uint8Array): Promise<Buffer> {
    return this.#encryption ? this.#through('encrypt', plain) : asBuffer(plain);
  }

  async fromStored(stored: Uint8Array, encrypted: boolean): Promise<Buffer> {
    return encrypted ? this.#through('decrypt', stored) : asBuffer(stored);
  }

  async #through(step: keyof Encryption, bytes: Uint8Array): Promise<Buffer> {
    try {
      const encryption = this.#encryption;
      if (!encryption) throw new Error('this ledger was not given the option');
      const result = await raceTimeout('it gave no answer', Promise.resolve(encryption[step](bytes)));
      if (!types.isUint8Array(result)) throw new Error('it did not return bytes');
      return asBuffer(result);
    } catch (error) {
      throw new QuittanceError('LEDGER_MISCONFIGURED', `encryption.${step} failed: ${messageOf(error)}`, {
        cause: error,
      });
    }
  }
}

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}
