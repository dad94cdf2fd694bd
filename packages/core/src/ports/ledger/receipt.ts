declare const issued: unique symbol;

/** A fact that the ledger has committed. No object literal has this type: it comes from `issueReceipt` alone. */
export type Receipt<Fact> = Fact & { readonly [issued]: true };
