// churn.js SECONDS: makes one function after another, and frees each. Those called even_N only look
// a file up, and those called odd_N only ask for the user's id.
require("v8").setFlagsFromString("--expose-gc");
const collect = require("vm").runInNewContext("gc");
const end = Date.now() + 1000 * process.argv[2];
console.log("ready");
for (let number = 0; Date.now() < end; number++) {
  const [name, call] = number % 2 ? ["odd_", "process.getuid()"] : ["even", "fs.statSync('/')"];
  const source = `function ${name}_${number}() { ${call}; }
    while (Date.now() < end) for (let i = 0; i < 100; i++) ${name}_${number}();`;
  new Function("fs", "end", source)(require("fs"), Date.now() + 60);
  collect();
}
