// Ends a page's first response. Each later response begins with the requests that it causes.
const ends = [];
// Stands for a real path and cookies, with which a request fills most of a cell.
const query = "?" + "x".repeat(300);

async function follow(number, children) {
  ends[number] = performance.now() / 1000;
  await Promise.all(children.map(async ([child, url, thinkMs]) => {
    await new Promise(done => setTimeout(done, thinkMs));
    await follow(child, await (await fetch(url + query)).json());
  }));
}

function begin(children) {
  window.visit = follow(0, children).then(() => ({ start: performance.timeOrigin / 1000, ends }));
}
