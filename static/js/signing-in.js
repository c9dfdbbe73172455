// After a refused password, a reload must not send it again, and Back must not end on the browser's error page.
history.replaceState(null, "");
// For forms.js, which then restores the drafts. After single sign-on, the referrer does not show where we came from.
sessionStorage.setItem("threadboard:signing-in", "yes");
