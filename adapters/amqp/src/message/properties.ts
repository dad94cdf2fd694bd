/** The standard properties that travel both ways as headers: rhea's name for each, and its place in its section. */
export const PROPERTY_HEADERS = [
  { header: 'amqp-subject', property: 'subject', position: 3 },
  { header: 'amqp-reply-to', property: 'reply_to', position: 4 },
  { header: 'amqp-correlation-id', property: 'correlation_id', position: 5 },
  { header: 'amqp-content-type', property: 'content_type', position: 6 },
  { header: 'amqp-content-encoding', property: 'content_encoding', position: 7 },
] as const;

export const GROUP_HEADER = 'amqp-group-id';

/**
 * The other fields of two sections, by their places. A publisher sends these as ordinary headers: a broker would act on
 * them, and could refuse a dead letter for its user or let it expire.
 */
export const FIELD_HEADERS = {
  header: { 'amqp-priority': 1, 'amqp-ttl': 2 },
  properties: {
    'amqp-user-id': 1,
    'amqp-to': 2,
    'amqp-absolute-expiry-time': 8,
    'amqp-creation-time': 9,
    [GROUP_HEADER]: 10,
    'amqp-group-sequence': 11,
    'amqp-reply-to-group-id': 12,
  },
} as const;

/** RabbitMQ's annotation for the property `type` of AMQP 0-9-1. */
export const TYPE_HEADER = 'x-basic-type';
