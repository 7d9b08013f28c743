/* git's config and index, and the requests that a box may make of an ssh-agent. */
int main(void)
{
	return 0;
}
