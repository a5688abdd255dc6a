// service.js PORT
function load_items() {
  return Array.from({ length: 200 }, (_, id) => ({ id, words: `item number ${id}`.match(/\w+/g) }));
}

function render_report() {
  for (const end = Date.now() + 20; Date.now() < end; );
}

require("http")
  .createServer((request, response) => {
    if (request.url === "/slow") render_report();
    response.end(JSON.stringify(load_items()));
  })
  .listen(process.argv[2], "127.0.0.1");
