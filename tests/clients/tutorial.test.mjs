import { followTutorial } from "../support/tutorial.mjs";
import { scenario } from "./scenario.mjs";

scenario("the tutorial works as written", async (t, client) =>
  followTutorial(t, await client.start(), { useCast: false }),
);
