import type { Header } from '../../ports/broker/delivery.ts';
import { textOf } from '../delivery-info.ts';
import { type Content, type Envelope, Fields } from './envelope.ts';

const KIND = 'a CloudEvent';
const STRUCTURED = /^application\/cloudevents/i;

/** Every way in which the specification's bindings name an attribute. */
const ATTRIBUTE = /^(?:ce[-_]|cloudevents[:_])([a-z\d]+)$/;

/** In both modes each attribute becomes a header such as `ce-type`, and the id is the source and the id together. */
export const cloudevents: Envelope = (content, headers) => {
  const inHeaders = attributesIn(headers);
  // A structured event may repeat its attributes in headers.
  const saysStructured = headers.some(
    ([name, value]) => /^content-type$/i.test(name) && STRUCTURED.test(textOf(value)),
  );
  const binary = !saysStructured && 'specversion' in inHeaders.all;
  const event = binary ? inHeaders : Fields.in(KIND, content);
  if (event.text('specversion') !== '1.0') throw event.refusal('its specversion is not 1.0');
  event.text('type');
  const attributes = Object.entries(event.all).filter(
    ([name, value]) => name !== 'data' && name !== 'data_base64' && value !== null,
  );
  return {
    content: binary ? bodyOrNothing(content) : dataOf(event),
    headers: attributes.map(([name, value]): Header => [`ce-${name}`, String(value)]),
    // A source is a URI, and so has no space in it.
    id: `${event.text('source')} ${event.text('id')}`,
    occurredAt: event.optional('time') === undefined ? undefined : event.time('time'),
  };
};

function attributesIn(headers: readonly Header[]): Fields {
  const found: Record<string, string> = Object.create(null);
  const attributes = new Fields(KIND, found);
  for (const [header, value] of headers) {
    const [, name] = ATTRIBUTE.exec(header.toLowerCase()) ?? [];
    if (name === undefined) continue;
    if ((found[name] ?? textOf(value)) !== textOf(value))
      throw attributes.refusal('its headers give one attribute two values');
    found[name] = textOf(value);
  }
  return attributes;
}

function bodyOrNothing(content: Content): Content {
  return content === null || (!('value' in content) && content.length === 0) ? { value: undefined } : content;
}

function dataOf(event: Fields): Content {
  const { data, data_base64: encoded } = event.all;
  if (encoded !== undefined && encoded !== null) {
    if (data !== undefined && data !== null) throw event.refusal('it has both data and data_base64');
    return event.base64('data_base64');
  }
  const isJson = /^[^;]*[/+]json\s*(;|$)/i.test(event.optional('datacontenttype') ?? 'application/json');
  return typeof data === 'string' && !isJson ? Buffer.from(data) : { value: data };
}
