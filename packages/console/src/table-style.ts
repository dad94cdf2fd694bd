/** Tables and lists of facts. On a narrow screen a row becomes a block. */
export const TABLE_STYLE = `
.scroll { overflow-x: auto; }
.scroll + .decisions, .scroll + p { margin-top: 12px; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 8px 16px 8px 4px; text-align: left; vertical-align: baseline; }
th { padding-top: 4px; font-size: 12px; font-weight: 500; white-space: nowrap; }
td { min-width: 72px; max-width: 520px; border-top: 1px solid var(--line); overflow-wrap: break-word; }
td .decisions { margin: 0; }
td .fields { min-width: min(320px, 70vw); }
dl { display: grid; grid-template-columns: fit-content(35%) minmax(0, 1fr); gap: 4px 16px; margin: 0 0 12px; }
dd { margin: 0; overflow-wrap: anywhere; }

.causes { display: grid; grid-template-columns: max-content max-content minmax(0, 1fr) max-content; margin: 0; padding: 0; }
.causes li { display: grid; grid-column: 1 / -1; grid-template-columns: subgrid; gap: 0 16px; align-items: baseline; padding: 7px 4px; border-top: 1px solid var(--line); }
.causes b { text-align: right; font-variant-numeric: tabular-nums; }

@media (max-width: 720px) {
  thead { display: none; }
  table, tbody, tr { display: block; }
  tr { padding: 8px 0; border-top: 1px solid var(--line); }
  .scroll:first-child tr:first-child { padding-top: 0; border-top: 0; }
  td { display: grid; grid-template-columns: 88px minmax(0, 1fr); gap: 10px; max-width: none; padding: 2px 4px; border: 0; overflow-wrap: anywhere; }
  td::before { content: attr(data-title); color: var(--soft); font-size: 12px; line-height: 21px; }
  td:has(> :empty) { display: none; }
  td:has(details) { display: block; padding-block: 6px; }
  td:has(details)::before { content: none; }
  .causes { grid-template-columns: max-content minmax(0, 1fr) max-content; }
  .causes span { order: 1; grid-column: 2 / -1; color: var(--soft); }
}
`;
