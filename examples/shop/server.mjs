// The web server of the tutorials. Each page costs a few milliseconds of CPU time.
import { pbkdf2Sync } from "node:crypto";
import { createServer } from "node:http";

const renderPage = () => `Order ${pbkdf2Sync("cart", "shop", 8000, 8, "sha256").toString("hex")}\n`;

const server = createServer((request, response) => {
  response.end(request.url === "/healthz" ? "ok\n" : renderPage());
});
server.listen(8080, () => console.log("The shop is listening on port 8080."));

// On SIGTERM it stops listening, finishes the requests that it has, and exits.
process.on("SIGTERM", () => server.close());
