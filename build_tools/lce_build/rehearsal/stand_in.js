// Every marketplace action of a rehearsal. It hands its step to stand_ins.py.
const net = require("net");
const path = require("path");

const socket = net.connect(process.env.LCE_BUILD_STAND_INS);
const request = {
  action: require("./name.json"),
  post: path.basename(__filename) === "post.js",
  variables: process.env,
};
socket.write(`${JSON.stringify(request)}\n`);

const chunks = [];
socket.on("data", (chunk) => chunks.push(chunk));
socket.on("end", () => {
  const reply = JSON.parse(Buffer.concat(chunks));
  if (reply.text) console.log(reply.text);
  process.exitCode = reply.succeeded ? 0 : 1;
});
