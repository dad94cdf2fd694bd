export const FAILURES_STYLE = `
.group { display: grid; grid-template-columns: 110px minmax(0, 1fr) 240px; gap: 8px 16px; align-items: start; }
.group .count { font-size: 24px; line-height: 1.1; font-variant-numeric: tabular-nums; }
.group h2 { margin-bottom: 4px; overflow-wrap: anywhere; }
.group figure svg { height: 56px; border-top: 0; }
.filter form { margin: 8px 0 0; }
.filter label { flex: 1 1 200px; min-width: 0; }
.filter input, .filter select { min-width: 0; }
.scroll + .decisions { margin-top: 12px; }
progress { width: 100%; margin-bottom: 12px; accent-color: var(--good); }
@media (max-width: 800px) {
  .group { grid-template-columns: minmax(0, 1fr); }
}
`;
