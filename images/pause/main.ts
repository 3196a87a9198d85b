// Does nothing until it is told to stop.
for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => process.exit(0));
setInterval(() => undefined, 2 ** 31 - 1);
