import { pressControlsByKey } from "./keys.js";

pressControlsByKey();
