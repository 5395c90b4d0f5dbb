// An environment for a model that emits arbitrary bytes. Each of three turns earns its share of letters.
export default ({ seed }) => {
  let turn = 0;
  return {
    messages: [{ role: "user", content: `Game ${seed % 1000}.` }],
    async step({ content }) {
      // Timing differs from run to run, and must change nothing.
      await new Promise((resolve) => setTimeout(resolve, 5 * Math.random()));
      const reward = (content.match(/[a-z]/g) ?? []).length / 12;
      return { messages: [{ role: "user", content: `Got ${content.length}.` }], reward, done: ++turn === 3 };
    },
  };
};
