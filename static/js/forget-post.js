// After a refused password, a reload must not send it again, and Back must not end on the browser's error page.
history.replaceState(null, "");
