export const FAILURES_STYLE = `
.group { display: grid; grid-template-columns: 90px minmax(0, 1fr) 240px; gap: 8px 16px; align-items: start; }
.group .count { font-size: 24px; line-height: 1.1; font-variant-numeric: tabular-nums; }
.group h2 { margin-bottom: 4px; overflow-wrap: anywhere; }
.group figure svg { height: 56px; border-top: 0; }
.group h2 small { font-weight: 400; }
.group p small { display: inline-block; margin-right: 8px; }
.selection { position: sticky; bottom: 0; margin: 0; padding: 10px 0; background: var(--card); border-top: 1px solid var(--line); }
input[name=id]:focus { scroll-margin-bottom: 120px; }
progress { width: 100%; margin-bottom: 12px; accent-color: var(--good); }
@media (max-width: 800px) {
  .group { grid-template-columns: minmax(0, 1fr); }
  .group figure svg { height: 32px; }
}
`;
