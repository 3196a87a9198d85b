// The one lint rule that oxlint's own rules cannot express.
const noCurrentDate = {
  create: (context) => ({
    "NewExpression[callee.name='Date'][arguments.length=0]": (node) =>
      context.report({ node, message: "Only the injected clock reads the time." }),
  }),
};

export default { meta: { name: "kubedrill" }, rules: { "no-current-date": noCurrentDate } };
