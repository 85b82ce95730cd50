/** This worker replies after a given number of milliseconds. A hidden tab's own timers run late. */

onmessage = ({ data }) => setTimeout(() => postMessage(null), data);
