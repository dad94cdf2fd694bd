import { checkChoice } from '../../options/check.ts';
import type { DeliveryInfo } from '../../ports/delivery-info.ts';
import type { Content } from '../content.ts';
import { byName } from '../delivery-info.ts';
import type { Dialect } from '../json/dialect.ts';
import { Refusal } from '../refusal.ts';
import { cloudevents } from './cloudevents.ts';
import type { Unwrapped } from './envelope.ts';
import { eventbridge } from './eventbridge.ts';
import { s3 } from './s3.ts';
import { sns } from './sns.ts';

const ENVELOPES = { sns, eventbridge, s3, cloudevents };

export type EnvelopeName = 'sns' | 'eventbridge' | 's3' | 'cloudevents';

export function resolveEnvelopes(where: string, option: EnvelopeName | readonly EnvelopeName[] = []): EnvelopeName[] {
  return [option].flat().map((name) => checkChoice(where, name ?? '', Object.keys(ENVELOPES) as EnvelopeName[]));
}

/** Opens them from the outside in. The innermost has the last word on the id and the time. Never throws. */
export function unwrap(
  envelopes: readonly EnvelopeName[],
  body: Content,
  outside: DeliveryInfo,
  dialect: Dialect,
): { content: Content | Refusal; info: DeliveryInfo; declared?: Unwrapped['declared'] } {
  let [content, info] = [body, outside];
  let declared: Unwrapped['declared'];
  try {
    for (const name of envelopes) {
      const inside = ENVELOPES[name]({ content, headers: info.rawHeaders, dialect });
      const rawHeaders = [...info.rawHeaders, ...inside.headers];
      ({ content, declared } = inside);
      info = { ...info, id: inside.id, occurredAt: inside.occurredAt, rawHeaders, headers: byName(rawHeaders) };
    }
    return { content, info, declared };
  } catch (error) {
    return {
      content: error instanceof Refusal ? error : new Refusal('malformed', 'Its envelope cannot be read.'),
      info,
    };
  }
}
