// Package bench measures Portcullis beside the tools that it replaces, as whole
// processes in the labs. "make bench" runs it, and docs/performance.md has the
// method. As an ordinary test it runs each row once at a tiny size, and checks
// only that the work was done.
package bench
