// An HTTP service. When it is sick, each request computes.
// usage: service.js sick|cured PORT
const [form, port] = process.argv.slice(2);

function renderPage(rows) {
    let sum = 0;
    for (let row = 0; row < rows; row++) sum = (sum * 31 + row) % 1000003;
    return String(sum);
}

require("http")
    .createServer((_, reply) => reply.end(renderPage(form === "sick" ? 200000 : 10)))
    .listen(port, "127.0.0.1");
