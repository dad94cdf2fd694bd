/** The plain answer, and the timeline on a screen too narrow for its lanes. */
export const OPERATION_STYLE = `
.answer.good { border-left: 4px solid var(--good); }
.answer .headline { font-size: 18px; font-weight: 600; }
.answer small { display: block; }
.answer > :last-child { margin-bottom: 0; }
.chain .holder { display: none; }
@media (max-width: 820px) {
  .lanes, .chain svg { display: none; }
  .chain { min-width: 0; }
  .chain li { flex-wrap: wrap; gap: 0 10px; padding: 5px 0 5px 10px; border-left: 2px solid var(--line); }
  .chain li span { flex-basis: 100%; }
  .chain .holder { display: inline; font-size: 12px; }
}
`;
