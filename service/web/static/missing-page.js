import { displayNotice } from "./page.js";

displayNotice("missing");
