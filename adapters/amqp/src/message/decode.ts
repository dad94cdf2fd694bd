import { Buffer } from 'node:buffer';
import type { Delivery } from '@quittance/core';
import type { Value } from '../wire/rhea-internals.ts';
import { allHeaders, applicationHeaders, varyingAmong } from './headers.ts';
import { type Sections, sectionsOf } from './sections.ts';
import { dateOf, entriesOf, isBinary, itemsOf, jsonListOf, textOf } from './values.ts';

const HEADER = { firstAcquirer: 3, deliveryCount: 4 };
const PROPERTIES = { messageId: 0, groupId: 10 };

/** Never throws. A message that cannot be read is handed over whole as its body, so that custody can keep it. */
export function decode(payload: Buffer, lost: AbortSignal, orderByGroup: boolean): Delivery {
  try {
    return { ...deliveryOf(sectionsOf(payload), orderByGroup), lost };
  } catch {
    return { body: Buffer.from(payload), headers: [], lost };
  }
}

function deliveryOf(sections: Sections, orderByGroup: boolean): Delivery {
  const properties = itemsOf(sections('properties')[0]).map((field) => (field.value === null ? undefined : field));
  const annotations = new Map(entriesOf(sections('annotations')[0]));
  const id = properties[PROPERTIES.messageId];
  const groupId = properties[PROPERTIES.groupId];
  const group = (groupId && textOf(groupId)) || undefined;
  const application = applicationHeaders(sections);
  const headers = allHeaders(sections, application);
  return {
    body: bodyOf(sections),
    headers,
    varyingHeaders: varyingAmong(headers),
    formerly: { headers: application, orderingKey: group },
    id: id && textOf(id),
    orderingKey: orderByGroup ? group : undefined,
    receiveCount: receiveCountOf(itemsOf(sections('header')[0]), annotations),
    // `creation_time` is left out: it is the producer's clock.
    enqueuedAt: dateOf(annotations.get('x-opt-enqueued-time')),
  };
}

/** Always a copy, since a slice would keep the socket's whole read alive. */
function bodyOf(sections: Sections): Buffer | null {
  const [data, sequences, [value]] = [sections('data'), sections('sequence'), sections('value')];
  if (data.length > 0) return Buffer.concat(data.map(bytesOf));
  if (sequences.length > 0) return Buffer.from(jsonListOf(sequences.flatMap(itemsOf)));
  return !value || value.value === null ? null : Buffer.from(bytesOf(value));
}

function bytesOf(value: Value): Buffer {
  return isBinary(value) ? value.value : Buffer.from(value.value === null ? '' : textOf(value));
}

function receiveCountOf(header: readonly Value[], annotations: ReadonlyMap<string, Value>): number | undefined {
  // RabbitMQ's quorum queues count every return in the annotation, and only failures in the header.
  const counted = annotations.get('x-delivery-count') ?? header[HEADER.deliveryCount];
  const earlier = Number(counted?.value ?? 0);
  if (earlier > 0) return earlier + 1;
  // Its classic queues count nothing, and only say that this is not the first time.
  const firstAcquirer = header[HEADER.firstAcquirer]?.value ?? true;
  return firstAcquirer || !annotations.has('x-routing-key') ? 1 : undefined;
}
