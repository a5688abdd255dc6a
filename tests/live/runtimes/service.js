// service.js PORT
function load_items() {
  return Array.from({ length: 200 }, (_, id) => ({ id, words: `item number ${id}`.match(/\w+/g) }));
}

require("http")
  .createServer((request, response) => response.end(JSON.stringify(load_items())))
  .listen(process.argv[2], "127.0.0.1");
