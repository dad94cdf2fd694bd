import { ago, type Status } from '@quittance/core';
import { type Content, href, html } from '../html.ts';
import type { Visit } from '../visit.ts';
import { decision } from './decision.ts';
import { amount, card, table, time } from './parts.ts';

// What is no alarm, and yet stays as it is until a person or a provider acts.

export function pauses(visit: Visit, status: Status): Content {
  const rows = status.pauses.map((pause) => [
    html`${pause.kind} <bdi>${pause.name}</bdi>`,
    [pause, ...(pause.also ?? [])].map(
      ({ by, reason, since }) =>
        html`<div><b><bdi>${by}</bdi></b>: <bdi>${reason}</bdi> <small>${time(since)}</small></div>`,
    ),
    decision(visit, {
      to: href('/resume', { [pause.kind]: pause.name }),
      button: 'Resume',
      warning: `Workers take its messages again.${pause.also ? ' This ends the pause for everyone who asked for it.' : ''}`,
    }),
  ]);
  return rows.length > 0 && card('Paused', table(['What', 'Who and why', 'Intake'], rows), 'warn');
}

export function rebuilds(visit: Visit, { at, rebuilds: all = [] }: Status): Content {
  const rows = all.map(({ workflow, tenant, since }) => [
    html`<a href="${href('/activity', { workflow, action: 'rebuild' })}">${workflow}</a> ${tenant !== undefined && html`<small>of <bdi>${tenant}</bdi></small>`}`,
    ago(at.getTime() - since.getTime()),
    decision(visit, {
      to: href('/finish-rebuild', { workflow }),
      button: 'Finish',
      warning:
        'Wait until the replay has caught up. From then on no finished operation runs again, and pruning goes on.',
    }),
  ]);
  const about = html`<p>Their finished operations run once more when their messages come, and none is pruned.</p>`;
  return rows.length > 0 && card('Being rebuilt', [about, table(['Workflow', 'For', 'Rebuild'], rows)], 'warn');
}

export function pendingAndCompensated({ workflows }: Status): Content {
  const rows = workflows.flatMap(({ workflow, counts, compensated, atLeast }) => {
    const row = (
      count: number | undefined,
      filter: Record<string, string>,
      name: string,
      meaning: string,
    ): Content[][] =>
      count
        ? [
            [
              workflow,
              html`<a href="${href('/operations', { workflow, ...filter })}">${amount(count, atLeast)} ${name}</a>`,
              meaning,
            ],
          ]
        : [];
    return [
      ...row(
        counts['pending-effect'],
        { state: 'pending-effect' },
        'pending',
        "They wait for a provider's answer, or for the outbox. One that a provider has can be resolved by hand.",
      ),
      ...row(
        compensated,
        { compensated: 'yes' },
        'compensated',
        'They failed for good, and their onFailure has dealt with that.',
      ),
    ];
  });
  return rows.length > 0 && card('Needs nobody now', table(['Workflow', 'Operations', 'Meaning'], rows));
}
